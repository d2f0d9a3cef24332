#include "report/profile/decoding.h"

#include "knowledge/gpu.h"
#include "report/sections.h"

enum part { PART_PROJECTIONS, PART_ATTENTION, PART_NORMS, PART_HEAD, PART_OTHER, PART_COUNT };
static const char *const PARTS[] = {"projections", "attention", "norms", "output head", "other"};

enum { PLAIN_BITS = 16 }; /* of activations, and of the weights that quantisation leaves alone */

/* The kernels' time on one device, over some decode steps. */
struct timed_steps {
    const struct device_summary *device;
    int64_t steps, total_ns[PART_COUNT];
    bool assumed; /* the steps were not seen to be decode steps */
};

/* Returns how many experts a batch reads, if each token chooses its experts at random. */
static double experts_read(const struct model_config *config, double batch) {
    return (double)config->experts * (1 - pow(1 - (double)config->active_experts / (double)config->experts, batch));
}

/* Returns the bytes that the part reads in one step on one GPU, or NAN. */
static double bytes_of(const struct decoding *decoding, enum part part) {
    const struct model_config *config = &decoding->config;
    struct model_parts parameters = model_count(config);
    double batch = (double)(decoding->batch ?: 1), shards = (double)(decoding->shards ?: 1);
    double layers = (double)config->layers, hidden = (double)config->hidden;
    switch (part) {
    case PART_PROJECTIONS: {
        double mlp = (double)parameters.mlp * experts_read(config, batch) / (double)config->experts;
        return ((double)parameters.attention + mlp) / shards * (double)(decoding->weight_bits ?: PLAIN_BITS) / 8;
    }
    case PART_ATTENTION: {
        double tokens = fmin((double)decoding->context, (double)config->window ?: INFINITY);
        double heads = MAX((double)config->kv_heads / shards, 1); /* with too few, each GPU has a copy */
        return !decoding->context ? NAN
                                  : 2 * layers * batch * tokens * heads * (double)config->head_size *
                                        (double)(decoding->cache_bits ?: PLAIN_BITS) / 8;
    }
    case PART_NORMS: { /* their weights, and each reads and writes every token's state */
        double norms = layers * (config->sandwich_norms ? 4 : config->shared_norm ? 1 : 2) + 1;
        return ((double)parameters.norms + norms * 2 * batch * hidden) * PLAIN_BITS / 8;
    }
    case PART_HEAD:
        return (double)parameters.head / shards * PLAIN_BITS / 8;
    default:
        return NAN;
    }
}

static enum part part_of(const struct kernel_facts *kernel) {
    return kernel->category == CATEGORY_MATMUL      ? PART_PROJECTIONS
           : kernel->category == CATEGORY_ATTENTION ? PART_ATTENTION
           : kernel->category == CATEGORY_NORM      ? PART_NORMS
                                                    : PART_OTHER;
}

/* Times the decode steps. If no step's kind is known, all are taken to decode, since the user has named a decoder. */
static enum step_kind kind_to_time(const struct device_timeline *timeline) {
    bool any_known = array_find(group, &timeline->groups, group->kind != STEP_OTHER);
    return any_known ? STEP_DECODE : STEP_OTHER;
}

static int step_by_index(const void *index, const void *step) {
    return COMPARE(*(const uint32_t *)index, ((const struct step_summary *)step)->index);
}

/* The output head is a step's last run of matmul kernels, since the final norm separates it from the layers. */
static void add_step(struct timed_steps *timed, const struct window *window, uint32_t step) {
    int64_t head_ns = 0, kernels = 0;
    enum part last = PART_OTHER;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        if (window->op_facts[i].step != step || op->device != timed->device->id || !window->op_facts[i].kernel)
            continue;
        enum part part = part_of(window->op_facts[i].kernel);
        if (part == PART_PROJECTIONS) {
            head_ns = last == PART_PROJECTIONS ? head_ns : 0;
            accumulate(&head_ns, op->end_ns - op->start_ns);
        }
        accumulate(&timed->total_ns[part], op->end_ns - op->start_ns);
        last = part;
        kernels++;
    }
    accumulate(&timed->total_ns[PART_PROJECTIONS], -head_ns);
    accumulate(&timed->total_ns[PART_HEAD], head_ns);
    timed->steps += kernels > 0;
}

static struct timed_steps time_timeline(const struct device_summary *device, const struct device_timeline *timeline) {
    enum step_kind kind = kind_to_time(timeline);
    struct timed_steps timed = {device, .assumed = kind != STEP_DECODE};
    for (int nth = 0; nth < WINDOW_KIND_COUNT && !timed.steps && timeline->steps.count; nth++) {
        const struct window *window = &device->process->kept.windows[nth];
        for (uint32_t i = 0; i < window->steps.count && nth != WINDOW_WORST; i++) {
            const struct step_summary *step = bsearch(&window->steps.items[i].step.index, timeline->steps.items,
                                                      timeline->steps.count, sizeof *step, step_by_index);
            if (step && step->kind == kind)
                add_step(&timed, window, i);
        }
    }
    return timed;
}

/* Times the first device that has decode steps. */
static struct timed_steps time_steps(const struct summary *summary) {
    array_each(device, &summary->devices) {
        array_each(timeline, &summary->timing.timelines) {
            if (timeline->process != device->process || timeline->device != device->id)
                continue;
            struct timed_steps timed = time_timeline(device, timeline);
            if (timed.steps)
                return timed;
        }
    }
    return (struct timed_steps){0};
}

static double peak_of(const struct summary *summary, const struct device_summary *device) {
    struct gpu_model *const *model =
        array_find(gpu, &summary->efficiency.gpus, device && strcmp((*gpu)->name ?: "", device->name ?: "") == 0);
    return model ? peaks_of(*model).bytes_per_second : NAN;
}

static const char *footnote(struct arena *arena, const struct decoding *decoding, const struct timed_steps *timed) {
    const char *basis =
        !timed->steps ? "The trace has no decode steps, so times are unknown; name a range that marks "
                        "each with --step-range."
                      : arena_printf(arena, "Times are by kernel name, and the mean of %ld step%s%s.", timed->steps,
                                     timed->steps == 1 ? "" : "s", timed->assumed ? " taken to be decoding" : "");
    return arena_printf(arena, "Bytes follow from %s with %zu-bit weights, a batch of %zu and %zu GPU%s. %s%s",
                        decoding->config.name, decoding->weight_bits ?: PLAIN_BITS, decoding->batch ?: 1,
                        decoding->shards ?: 1, decoding->shards > 1 ? "s" : "", basis,
                        decoding->context ? "" : " Give --context for attention.");
}

void report_decoding(struct report *report, const struct summary *summary, const struct decoding *decoding) {
    static const struct column columns[] = {
        {"part", "Part", .type = COLUMN_TEXT},
        {"step_ns", "Time", .type = COLUMN_DURATION},
        {"estimated_bytes", "Est. bytes", .type = COLUMN_BYTES},
        {"estimated_bytes_per_second", "Est. rate", .type = COLUMN_RATE},
        {"estimated_memory_share", "Est. of peak", .type = COLUMN_SHARE},
    };
    struct timed_steps timed = time_steps(summary);
    struct table *table = report_add_table(report, columns, .key = "decoding", .title = "One decode step, estimated",
                                           .footnote = footnote(&report->arena, decoding, &timed));
    double peak = peak_of(summary, timed.device), most = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        int64_t step_ns = timed.steps ? timed.total_ns[part] / timed.steps : 0;
        double bytes = bytes_of(decoding, part), rate = step_ns > 0 ? 1e9 * bytes / (double)step_ns : NAN;
        table_add_row(table, TEXT(PARTS[part]), NUMBER(step_ns > 0 ? step_ns : UNKNOWN),
                      NUMBER(bytes < (double)EVENT_VALUE_MAX ? llround(bytes) : UNKNOWN), REAL(rate),
                      REAL(rate / peak));
        most = fmax(most, rate / peak);
    }
    if (most > 1)
        CAUTION(report, "An estimate exceeds the memory's peak. Check --model, --weight-bits, --context and --shards.");
}
