/* The GPU is slower than it could be: its clock is held down, other processes share it, or its link is narrow. */
#include "findings/rule.h"

enum { MIN_SAMPLES = 3 }; /* a sample is one instant, and a brief dip is normal */
static const double MIN_SLOWDOWN = 1.05, MAX_CLOCK_SHARE = 0.9;

/* One thing that is wrong with one GPU. */
struct trouble {
    const char *title, *evidence, *advice, *code, *next;
    int64_t involved_ns; /* over the GPU's span */
    struct scale scale;  /* of its kernels, or else of its copies */
    bool is_link;
};

/* Mending the kernels that ran in one state shortens them all by this much, on average. */
static double mended(const struct gpu_telemetry *gpu, enum gpu_state state, double speed) {
    double all_ns = 0;
    for (enum gpu_state each = 0; each < GPU_STATE_COUNT; each++)
        all_ns += (double)gpu->states[each].compute_ns;
    return 1 - (double)gpu->states[state].compute_ns / all_ns * (1 - speed);
}

/* A period takes its state from its last instant, so the slowdown that was measured is only roughly the true one. */
static struct scale measured_scale(const struct gpu_telemetry *gpu, enum gpu_state state) {
    double likely = mended(gpu, state, 1 / gpu->states[state].slowdown);
    return SCALE(likely, likely, (1 + likely) / 2);
}

static void explain_clock(const struct evidence *evidence, const struct gauges *gauges, struct trouble *trouble) {
    double hot = gauge_mean(gauges, GPU_TOO_HOT), braked = gauge_mean(gauges, GPU_BRAKED);
    double limit_w = gauge_min(gauges, GPU_POWER_LIMIT_W), default_w = gauge_max(gauges, GPU_DEFAULT_POWER_LIMIT_W);
    if (limit_w < default_w && gauge_mean(gauges, GPU_POWER_CAPPED) > MAX(hot, braked)) {
        trouble->title = "A lowered power limit slows the GPU";
        trouble->evidence = PHRASE(evidence, "Its power limit is %.0f W, and the default %.0f W.", limit_w, default_w);
        trouble->advice = "Have an administrator restore the limit, unless it was lowered on purpose.";
        trouble->code = "nvidia-smi -q -d POWER    # then: nvidia-smi -i GPU -pl WATTS";
    } else if (hot >= braked) {
        double celsius = gauge_max(gauges, GPU_TEMPERATURE_C);
        trouble->title = "The GPU is throttled by heat";
        trouble->evidence = isnan(celsius) ? "NVML blames heat." : PHRASE(evidence, "It reached %.0f °C.", celsius);
        trouble->advice = "Have the node's cooling checked, and move the job to another until then.";
        trouble->code = "nvidia-smi -q -d TEMPERATURE,PERFORMANCE";
    } else {
        trouble->title = "The GPU's hardware brake is on";
        trouble->evidence = "The board slowed itself, as it does when the power supply cannot keep up.";
        trouble->advice = "Have the node's power supply checked, and move the job to another until then.";
        trouble->code = "nvidia-smi -q -d POWER,PERFORMANCE";
    }
}

static struct trouble low_clock(const struct evidence *evidence, const struct gpu_telemetry *gpu) {
    const struct state_summary *state = &gpu->states[GPU_THROTTLED];
    double clock_mhz = mean_of(state->clock_mhz), max_mhz = gauge_max(&gpu->gauges, GPU_MAX_CLOCK_MHZ);
    double speed = clock_mhz / max_mhz;
    bool is_measured = !isnan(state->slowdown);
    if (state->samples < MIN_SAMPLES || !(is_measured ? state->slowdown >= MIN_SLOWDOWN : speed <= MAX_CLOCK_SHARE))
        return (struct trouble){0};

    /* With nothing to compare, only the clock is left, and a kernel that waits on memory does not follow it. */
    double likely_speed = is_measured ? 1 / state->slowdown : (1 + speed) / 2;
    struct trouble trouble = {
        .involved_ns = (int64_t)((double)state->compute_ns * (1 - likely_speed)),
        .scale = is_measured ? measured_scale(gpu, GPU_THROTTLED)
                             : SCALE(mended(gpu, GPU_THROTTLED, speed), mended(gpu, GPU_THROTTLED, likely_speed), 1),
        .next = "GPU telemetry shows a higher clock, and the same kernels take less time.",
    };
    explain_clock(evidence, &gpu->gauges, &trouble);
    trouble.evidence =
        PHRASE(evidence, "GPU %d ran %s of kernels with its clock held down%s. %s %s", gpu->device,
               units_duration(state->compute_ns).text,
               isnan(speed) ? "" : PHRASE(evidence, ", at %.0f of %.0f MHz", clock_mhz, max_mhz),
               is_measured ? PHRASE(evidence, "They took %.2f times as long as they did otherwise.", state->slowdown)
                           : "They never ran at full speed, so the saving is judged from the clock.",
               trouble.evidence);
    return trouble;
}

/* Another process may hold a context and do nothing, so only kernels that slowed down are evidence. */
static struct trouble sharing(const struct evidence *evidence, const struct gpu_telemetry *gpu) {
    const struct state_summary *state = &gpu->states[GPU_SHARED];
    if (state->samples < MIN_SAMPLES || !(state->slowdown >= MIN_SLOWDOWN))
        return (struct trouble){0};
    return (struct trouble){
        .title = "Another process slows the GPU",
        .evidence = PHRASE(evidence,
                           "GPU %d ran %s of kernels while it had other processes. They took %.2f times as long as "
                           "they did otherwise.",
                           gpu->device, units_duration(state->compute_ns).text, state->slowdown),
        .advice = "Give each process a GPU of its own with CUDA_VISIBLE_DEVICES. This lists who uses them:",
        .code = "nvidia-smi --query-compute-apps=gpu_uuid,pid,name,used_memory --format=csv",
        .next = "GPU telemetry shows no other process.",
        .involved_ns = (int64_t)((double)state->compute_ns * (1 - 1 / state->slowdown)),
        .scale = measured_scale(gpu, GPU_SHARED),
    };
}

/* A link's generation drops whenever it is idle, and tells nothing. Pageable copies may not fill even a narrow one. */
static struct trouble narrow_link(const struct evidence *evidence, const struct gpu_telemetry *gpu) {
    double width = gauge_max(&gpu->gauges, GPU_PCIE_WIDTH), max_width = gauge_max(&gpu->gauges, GPU_MAX_PCIE_WIDTH);
    if (gpu->gauges.samples < MIN_SAMPLES || !(width > 0 && width < max_width))
        return (struct trouble){0};
    double speed = width / max_width,
           likely_speed = gpu->pinned_ns > gpu->exposed_transfer_ns / 2 ? speed : (1 + speed) / 2;
    return (struct trouble){
        .title = "The GPU's PCIe link is narrowed",
        .evidence = PHRASE(evidence,
                           "GPU %d never had more than %.0f of its %.0f lanes, and spent %s on copies that no kernel "
                           "overlapped.",
                           gpu->device, width, max_width, units_duration(gpu->exposed_transfer_ns).text),
        .advice = "Have the card and its riser reseated, and move the job to another node until then.",
        .code = "nvidia-smi --query-gpu=pci.bus_id,pcie.link.width.current,pcie.link.width.max --format=csv",
        .next = "GPU telemetry shows the full width, and Transfers a higher bandwidth.",
        .involved_ns = (int64_t)((double)gpu->exposed_transfer_ns * (1 - likely_speed)),
        .scale = SCALE(speed, likely_speed, 1),
        .is_link = true,
    };
}

static void mend(const struct window *window, int32_t device, const struct trouble *trouble, struct proposal *out) {
    int64_t mended_ns = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        const struct kernel_facts *kernel = window->ops[i].kernel;
        bool computes = kernel && kernel->category != CATEGORY_COMMUNICATION;
        if (op->device != device || !(trouble->is_link ? op_crosses_link(op) : computes))
            continue;
        edit_scale(&out->edits, EDIT_SCALE_OP, i, trouble->scale);
        accumulate(&mended_ns, window->ops[i].counted ? op->end_ns - op->start_ns : 0);
    }
    accumulate(&out->involved_ns, (int64_t)((double)window_per_step(window, mended_ns) * (1 - trouble->scale.likely)));
}

static void check(const struct evidence *evidence, struct proposal *out) {
    int64_t worst_ns = 0;
    array_each(gpu, &evidence->summary->telemetry.gpus) {
        if (gpu->process != evidence->process)
            continue;
        const struct trouble troubles[] = {low_clock(evidence, gpu), sharing(evidence, gpu),
                                           narrow_link(evidence, gpu)};
        const struct trouble *trouble = troubles;
        for (size_t i = 1; i < COUNT_OF(troubles); i++)
            trouble = troubles[i].involved_ns > trouble->involved_ns ? &troubles[i] : trouble;
        if (trouble->involved_ns <= 0)
            continue;
        mend(evidence->window, gpu->device, trouble, out);
        if (trouble->involved_ns > worst_ns) {
            worst_ns = trouble->involved_ns;
            out->title = trouble->title;
            out->evidence = trouble->evidence;
            out->cuda = (struct fix){trouble->advice, trouble->code};
            out->next = trouble->next;
        }
    }
}

const struct rule rule_throttling = {"throttling", check};
