/* Sketches which kernels each timeline ran, so that timelines can be told apart by their work without keeping its
 * names. */
#include <math.h>
#include <zlib.h>

#include "analysis/analysis.h"

typedef ARRAY(int64_t) name_counts; /* by string id */

struct state {
    ARRAY(name_counts) by_device;
    name_counts launches;
};

static void fold(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    array_each(op, &slice->ops) {
        if (op->kind == OP_KERNEL) {
            name_counts *counts = array_at(&state->by_device, op->device);
            ++*array_at(counts, op->name);
        }
    }
    if (!context->trace->health.no_device_times)
        return;
    array_each(call, &slice->calls) {
        if (call->kind == CALL_LAUNCH && call_submits_work(call))
            ++*array_at(&state->launches, call->kernel);
    }
}

/* This is feature hashing. Each name goes to one cell, with a sign, so names that share a cell cancel on average, and
 * the angle between two sketches is about that between the full counts. The square root keeps the most frequent
 * kernels, which every model has, from deciding the angle. */
static void sketch(struct kernel_mix *mix, const struct trace *trace, const name_counts *counts) {
    for (uint32_t id = 0; id < counts->count; id++) {
        if (!counts->items[id])
            continue;
        const char *name = trace_text(trace, id);
        uint64_t hash = crc32_z(0, (const Bytef *)name, strlen(name)) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
        int64_t weight = lround(4 * sqrt((double)counts->items[id]));
        mix->cells[hash / 2 % MIX_CELLS] += hash % 2 ? weight : -weight;
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    struct timing_summary *timing = &context->summary->timing;
    for (size_t i = timing->timelines.count; i-- > 0 && timing->timelines.items[i].process == context->process;) {
        struct device_timeline *timeline = &timing->timelines.items[i];
        sketch(&timeline->mix, context->trace,
               timeline->device == UNKNOWN ? &state->launches : array_at(&state->by_device, timeline->device));
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_each(counts, &state->by_device) {
        array_free(counts);
    }
    array_free(&state->by_device);
    array_free(&state->launches);
}

const struct analysis kernel_mix_analysis = {sizeof(struct state), fold, finish, release};
