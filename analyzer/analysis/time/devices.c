/* How long each device was busy, and with what. Ops overlap, across streams and even within one, so every figure is
 * the length of a union. Ops arrive in order of start, which makes a union two numbers. */
#include "analysis/analysis.h"

struct interval_union {
    int64_t end_ns, covered_ns;
};

struct device_totals {
    int32_t device;
    bool has_ops, has_times;
    int64_t start_ns, left_out_ns;
    struct interval_union busy, kernels, compute, comm;
};

struct state {
    ARRAY(struct device_totals) devices;
};

static void union_add(struct interval_union *times, const struct op *op) {
    if (op->end_ns <= times->end_ns)
        return;
    times->covered_ns += op->end_ns - MAX(op->start_ns, times->end_ns);
    times->end_ns = op->end_ns;
}

static struct device_totals *totals_of(struct state *state, int32_t device) {
    array_each(totals, &state->devices) {
        if (totals->device == device)
            return totals;
    }
    array_push(&state->devices, (struct device_totals){.device = device, .start_ns = INT64_MAX});
    return array_last(&state->devices);
}

static void fold(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    array_each(op, &slice->ops) {
        struct device_totals *totals = totals_of(state, op->device);
        totals->has_ops = true;
        if (op->flags & OP_UNTIMED)
            continue;
        if (op->resumes_ns && totals->has_times)
            totals->left_out_ns += op->resumes_ns - totals->busy.end_ns;
        totals->has_times = true;
        totals->start_ns = MIN(totals->start_ns, op->resumes_ns ?: op->start_ns);
        union_add(&totals->busy, op);
        if (op->kind == OP_KERNEL) {
            bool communicates = context_category(context, op->name) == CATEGORY_COMMUNICATION;
            union_add(&totals->kernels, op);
            union_add(communicates ? &totals->comm : &totals->compute, op);
        }
    }
    /* Without ops, memory is the only sign of which devices a process used. */
    array_each(event, &slice->memory) {
        if (event->action == MEMORY_ALLOCATE && event->kind < MEMORY_PINNED)
            totals_of(state, event->device);
    }
}

static struct device_summary summarize(struct analysis_context *context, const struct device_totals *totals) {
    const struct device *device = trace_device(context->trace, totals->device);
    bool timed = totals->has_times;
    int64_t span_ns = timed ? totals->busy.end_ns - totals->start_ns - totals->left_out_ns : 0,
            busy_ns = totals->busy.covered_ns;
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
        .compute_ns = timed ? totals->compute.covered_ns : UNKNOWN,
        .comm_ns = timed ? totals->comm.covered_ns : UNKNOWN,
        .comm_exposed_ns = timed ? totals->kernels.covered_ns - totals->compute.covered_ns : UNKNOWN,
        .copy_exposed_ns = timed ? busy_ns - totals->kernels.covered_ns : UNKNOWN,
    };
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    bool unrecorded = context->trace->health.no_device_times;
    if (unrecorded && !state->devices.count) {
        array_each(device, &context->trace->devices) {
            totals_of(state, device->id);
        }
    }
    array_each(totals, &state->devices) {
        if (totals->has_ops || unrecorded)
            array_push(&context->summary->devices, summarize(context, totals));
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_free(&state->devices);
}

const struct analysis devices_analysis = {sizeof(struct state), fold, finish, release};
