/* How long each device was busy, and with what. Ops overlap, across streams and even within one, so every figure is
 * the length of a union. Ops arrive in order of start, which makes a union two numbers. */
#include "analysis/analysis.h"

struct coverage {
    int64_t reach_ns, covered_ns;
};

struct timeline {
    int32_t device;
    bool has_ops, has_times;
    int64_t start_ns, left_out_ns;
    struct coverage busy, kernels, compute, comm;
};

struct state {
    ARRAY(struct timeline) timelines;
};

static void cover(struct coverage *coverage, const struct op *op) {
    if (op->end_ns <= coverage->reach_ns)
        return;
    coverage->covered_ns += op->end_ns - MAX(op->start_ns, coverage->reach_ns);
    coverage->reach_ns = op->end_ns;
}

static struct timeline *timeline_of(struct state *state, int32_t device) {
    array_each(timeline, &state->timelines) {
        if (timeline->device == device)
            return timeline;
    }
    array_push(&state->timelines, (struct timeline){.device = device, .start_ns = INT64_MAX});
    return array_last(&state->timelines);
}

static void fold(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    array_each(op, &slice->ops) {
        struct timeline *timeline = timeline_of(state, op->device);
        timeline->has_ops = true;
        if (op->flags & OP_UNTIMED)
            continue;
        if (op->resumes_ns && timeline->has_times)
            timeline->left_out_ns += op->resumes_ns - timeline->busy.reach_ns;
        timeline->has_times = true;
        timeline->start_ns = MIN(timeline->start_ns, op->resumes_ns ?: op->start_ns);
        cover(&timeline->busy, op);
        if (op->kind == OP_KERNEL) {
            bool communicates = context_category(context, op->name) == CATEGORY_COMMUNICATION;
            cover(&timeline->kernels, op);
            cover(communicates ? &timeline->comm : &timeline->compute, op);
        }
    }
    /* Without ops, memory is the only sign of which devices a process used. */
    array_each(event, &slice->memory) {
        if (event->action == MEMORY_ALLOCATE && event->kind < MEMORY_PINNED)
            timeline_of(state, event->device);
    }
}

static struct device_summary summarize(struct analysis_context *context, const struct timeline *timeline) {
    const struct device *device = trace_device(context->trace, timeline->device);
    bool timed = timeline->has_times;
    int64_t span_ns = timed ? timeline->busy.reach_ns - timeline->start_ns - timeline->left_out_ns : 0,
            busy_ns = timeline->busy.covered_ns;
    return (struct device_summary){
        .process = context->process,
        .id = device->id,
        .name = summary_keep(context->summary, trace_text(context->trace, device->name)),
        .uuid = summary_keep(context->summary, trace_text(context->trace, device->uuid)),
        .memory_bytes = device->memory_bytes,
        .sm_count = device->sm_count ? device->sm_count : UNKNOWN,
        .compute_major = device->compute_major,
        .compute_minor = device->compute_minor,
        .span_ns = timed ? span_ns : UNKNOWN,
        .busy_ns = timed ? busy_ns : UNKNOWN,
        .idle_ns = timed ? span_ns - busy_ns : UNKNOWN,
        .compute_ns = timed ? timeline->compute.covered_ns : UNKNOWN,
        .comm_ns = timed ? timeline->comm.covered_ns : UNKNOWN,
        .comm_exposed_ns = timed ? timeline->kernels.covered_ns - timeline->compute.covered_ns : UNKNOWN,
        .copy_exposed_ns = timed ? busy_ns - timeline->kernels.covered_ns : UNKNOWN,
    };
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    bool unrecorded = context->trace->health.no_device_times;
    if (unrecorded && !state->timelines.count) {
        array_each(device, &context->trace->devices) {
            timeline_of(state, device->id);
        }
    }
    array_each(timeline, &state->timelines) {
        if (timeline->has_ops || unrecorded)
            array_push(&context->summary->devices, summarize(context, timeline));
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_free(&state->timelines);
}

const struct analysis devices_analysis = {sizeof(struct state), fold, finish, release};
