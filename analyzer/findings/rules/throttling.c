/* The GPU is slower than it could be: its clock is held down, other processes share it, or its link is narrow. */
#include "findings/rule.h"

enum { MIN_SAMPLES = 3 }; /* a sample is one instant, and a brief dip is normal */
static const double MIN_SLOWDOWN = 1.05, MAX_CLOCK_SHARE = 0.9;

/* One thing that is wrong with one GPU. */
struct problem {
    const char *title, *evidence, *advice, *code, *expect;
    int64_t involved_ns; /* over the GPU's span */
    struct scale scale;  /* of its kernels, or else of its copies */
    bool is_link;
};

/* The factor for the mean kernel's time, if the kernels that ran in one state are scaled by `speed`. */
static double scale_if_fixed(const struct gpu_telemetry *gpu, enum gpu_state state, double speed) {
    double all_ns = 0;
    for (enum gpu_state each = 0; each < GPU_STATE_COUNT; each++)
        all_ns += (double)gpu->states[each].compute_ns;
    return 1 - (double)gpu->states[state].compute_ns / all_ns * (1 - speed);
}

/* A period gets the state that was sampled at its end, so the measured slowdown is only approximate. */
static struct scale measured_scale(const struct gpu_telemetry *gpu, enum gpu_state state) {
    double likely = scale_if_fixed(gpu, state, 1 / gpu->states[state].slowdown);
    return SCALE(likely, likely, (1 + likely) / 2);
}

static void explain_clock(const struct rule_context *context, const struct sample_stats *stats,
                          struct problem *problem) {
    double hot = reading_mean(stats, GPU_TOO_HOT), braked = reading_mean(stats, GPU_BRAKED);
    double limit_w = reading_min(stats, GPU_POWER_LIMIT_W), default_w = reading_max(stats, GPU_DEFAULT_POWER_LIMIT_W);
    if (limit_w < default_w && reading_mean(stats, GPU_POWER_CAPPED) > MAX(hot, braked)) {
        problem->title = "A lowered power limit slows the GPU";
        problem->evidence =
            rule_printf(context, "Its power limit is %.0f W, and the default %.0f W.", limit_w, default_w);
        problem->advice = "Have an administrator restore the limit, unless it was lowered on purpose.";
        problem->code = "nvidia-smi -q -d POWER    # then: nvidia-smi -i GPU -pl WATTS";
    } else if (hot >= braked) {
        double celsius = reading_max(stats, GPU_TEMPERATURE_C);
        problem->title = "The GPU is throttled by heat";
        problem->evidence = isnan(celsius) ? "NVML blames heat." : rule_printf(context, "It reached %.0f °C.", celsius);
        problem->advice = "Have the node's cooling checked, and move the job to another until then.";
        problem->code = "nvidia-smi -q -d TEMPERATURE,PERFORMANCE";
    } else {
        problem->title = "The GPU's hardware brake is on";
        problem->evidence = "The board slowed itself, as it does when the power supply cannot keep up.";
        problem->advice = "Have the node's power supply checked, and move the job to another until then.";
        problem->code = "nvidia-smi -q -d POWER,PERFORMANCE";
    }
}

static struct problem low_clock(const struct rule_context *context, const struct gpu_telemetry *gpu) {
    const struct state_summary *state = &gpu->states[GPU_THROTTLED];
    double clock_mhz = mean_of(state->clock_mhz), max_mhz = reading_max(&gpu->stats, GPU_MAX_CLOCK_MHZ);
    double speed = clock_mhz / max_mhz;
    bool is_measured = !isnan(state->slowdown);
    if (state->samples < MIN_SAMPLES || !(is_measured ? state->slowdown >= MIN_SLOWDOWN : speed <= MAX_CLOCK_SHARE))
        return (struct problem){0};

    /* With no unthrottled runs the estimate comes from the clock, which does not affect memory-bound kernels. */
    double likely_speed = is_measured ? 1 / state->slowdown : (1 + speed) / 2;
    struct problem problem = {
        .involved_ns = (int64_t)((double)state->compute_ns * (1 - likely_speed)),
        .scale = is_measured ? measured_scale(gpu, GPU_THROTTLED)
                             : SCALE(scale_if_fixed(gpu, GPU_THROTTLED, speed),
                                     scale_if_fixed(gpu, GPU_THROTTLED, likely_speed), 1),
        .expect = "GPU telemetry shows a higher clock, and the same kernels take less time.",
    };
    explain_clock(context, &gpu->stats, &problem);
    problem.evidence = rule_printf(
        context, "GPU %d ran %s of kernels with its clock held down%s. %s %s", gpu->device,
        units_duration(state->compute_ns).text,
        isnan(speed) ? "" : rule_printf(context, ", at %.0f of %.0f MHz", clock_mhz, max_mhz),
        is_measured ? rule_printf(context, "They took %.2f times as long as they did otherwise.", state->slowdown)
                    : "They never ran at full speed, so the saving is judged from the clock.",
        problem.evidence);
    return problem;
}

/* Another process may hold a context and do nothing, so only kernels that slowed down are evidence. */
static struct problem sharing(const struct rule_context *context, const struct gpu_telemetry *gpu) {
    const struct state_summary *state = &gpu->states[GPU_SHARED];
    if (state->samples < MIN_SAMPLES || !(state->slowdown >= MIN_SLOWDOWN))
        return (struct problem){0};
    return (struct problem){
        .title = "Another process slows the GPU",
        .evidence =
            rule_printf(context,
                        "GPU %d ran %s of kernels while it had other processes. They took %.2f times as long as "
                        "they did otherwise.",
                        gpu->device, units_duration(state->compute_ns).text, state->slowdown),
        .advice = "Give each process a GPU of its own with CUDA_VISIBLE_DEVICES. This lists who uses them:",
        .code = "nvidia-smi --query-compute-apps=gpu_uuid,pid,name,used_memory --format=csv",
        .expect = "GPU telemetry shows no other process.",
        .involved_ns = (int64_t)((double)state->compute_ns * (1 - 1 / state->slowdown)),
        .scale = measured_scale(gpu, GPU_SHARED),
    };
}

/* A link's generation drops whenever it is idle, so only its width counts. Pageable copies may not fill it. */
static struct problem narrow_link(const struct rule_context *context, const struct gpu_telemetry *gpu) {
    double width = reading_max(&gpu->stats, GPU_PCIE_WIDTH), max_width = reading_max(&gpu->stats, GPU_MAX_PCIE_WIDTH);
    if (gpu->stats.samples < MIN_SAMPLES || !(width > 0 && width < max_width))
        return (struct problem){0};
    double speed = width / max_width,
           likely_speed = gpu->pinned_ns > gpu->exposed_transfer_ns / 2 ? speed : (1 + speed) / 2;
    return (struct problem){
        .title = "The GPU's PCIe link is narrowed",
        .evidence =
            rule_printf(context,
                        "GPU %d never had more than %.0f of its %.0f lanes, and spent %s on copies that no kernel "
                        "overlapped.",
                        gpu->device, width, max_width, units_duration(gpu->exposed_transfer_ns).text),
        .advice = "Have the card and its riser reseated, and move the job to another node until then.",
        .code = "nvidia-smi --query-gpu=pci.bus_id,pcie.link.width.current,pcie.link.width.max --format=csv",
        .expect = "GPU telemetry shows the full width, and Transfers a higher bandwidth.",
        .involved_ns = (int64_t)((double)gpu->exposed_transfer_ns * (1 - likely_speed)),
        .scale = SCALE(speed, likely_speed, 1),
        .is_link = true,
    };
}

static void add_edits(const struct rule_context *context, int32_t device, const struct problem *problem,
                      struct proposal *out) {
    const struct window *window = context->window;
    int64_t affected_ns = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        const struct kernel_facts *kernel = window->op_facts[i].kernel;
        bool computes = kernel && kernel->category != CATEGORY_COMMUNICATION;
        if (op->device != device || !(problem->is_link ? op_is_host_copy(op) : computes))
            continue;
        edit_scale(&out->edits, EDIT_SCALE_OP, i, problem->scale);
        accumulate(&affected_ns, window->op_facts[i].counted ? op->end_ns - op->start_ns : 0);
    }
    accumulate(&out->involved_ns, (int64_t)((double)rule_per_step(context, affected_ns) * (1 - problem->scale.likely)));
}

static void check(const struct rule_context *context, struct proposal *out) {
    int64_t worst_ns = 0;
    array_each(gpu, &context->summary->telemetry.gpus) {
        if (gpu->process != context->process)
            continue;
        const struct problem problems[] = {low_clock(context, gpu), sharing(context, gpu), narrow_link(context, gpu)};
        const struct problem *problem = problems;
        for (size_t i = 1; i < COUNT_OF(problems); i++)
            problem = problems[i].involved_ns > problem->involved_ns ? &problems[i] : problem;
        if (problem->involved_ns <= 0)
            continue;
        add_edits(context, gpu->device, problem, out);
        if (problem->involved_ns > worst_ns) {
            worst_ns = problem->involved_ns;
            out->title = problem->title;
            out->evidence = problem->evidence;
            out->cuda = (struct fix){problem->advice, problem->code};
            out->expect = problem->expect;
        }
    }
}

const struct rule rule_throttling = {.id = "throttling", .check = check, .explains = CATEGORY_BIT(BUSY_COPY)};
