/* Measures what launches cost the host and how long kernels waited, and counts calls and ops with no counterpart. */
#include "analysis/analysis.h"

/* This is many times what a device's queues hold. */
enum { MAX_QUEUED_OPS = 1 << 20 };

struct untimed_op {
    uint32_t stream; /* an index into `last_timed_ns` */
    int64_t submitted_ns;
};

struct state {
    struct launch_summary launch;
    int64_t launched_kernels; /* ops that came from a kernel launch, not a graph */

    /* These are kept only for a recording that was stopped. */
    struct idmap streams;         /* gives the index into `last_timed_ns` */
    ARRAY(int64_t) last_timed_ns; /* by stream: when its last timed op was submitted */
    ARRAY(struct untimed_op) untimed;
};

static void take_call(struct launch_summary *launch, const struct call *call) {
    launch->missed_calls += (call->flags & CALL_MISSED) != 0;
    if (call->kind != CALL_LAUNCH && call->kind != CALL_GRAPH_LAUNCH)
        return;
    launch->captured_calls += (call->flags & CALL_CAPTURED) != 0;
    if (call_submits_work(call))
        histogram_add(call->kind == CALL_LAUNCH ? &launch->kernel_calls : &launch->graph_calls,
                      call->end_ns - call->start_ns);
}

static void take_op(struct state *state, const struct op *op) {
    struct launch_summary *launch = &state->launch;
    launch->untimed_ops += (op->flags & OP_UNTIMED) != 0;
    if (!(op->flags & OP_HAS_CALL)) {
        launch->ops_without_call++;
        return;
    }
    launch->matched_ops++;
    launch->graph_ops += op->call.kind == CALL_GRAPH_LAUNCH;
    state->launched_kernels += op->call.kind == CALL_LAUNCH;
    if (op->kind != OP_KERNEL || op->flags & OP_UNTIMED)
        return;
    int64_t duration_ns = op->end_ns - op->start_ns;
    histogram_add(&launch->delays, op->start_ns - op->call.end_ns);
    accumulate(&launch->kernel_ns, duration_ns);
    if (op->call.kind == CALL_GRAPH_LAUNCH) {
        accumulate(&launch->graph_kernel_ns, duration_ns);
    } else {
        launch->plain_kernels++;
        launch->short_kernels += duration_ns < op->call.end_ns - op->call.start_ns;
    }
}

static void follow_queue(struct state *state, const struct op *op) {
    uint32_t stream =
        idmap_row(&state->streams, idmap_pair((uint32_t)op->device, op->stream), state->last_timed_ns.count);
    int64_t *last_ns = array_at(&state->last_timed_ns, stream);
    if (!(op->flags & OP_UNTIMED))
        *last_ns = MAX(*last_ns, op_submitted_ns(op));
    else if (state->untimed.count < MAX_QUEUED_OPS)
        array_push(&state->untimed, (struct untimed_op){stream, op_submitted_ns(op)});
}

/* An untimed op is not lost if it was still queued when the recording stopped. It is lost if a later op of its stream
 * has times. */
static int64_t count_queued(const struct state *state) {
    int64_t count = 0;
    array_each(op, &state->untimed) {
        int64_t last_ns = state->last_timed_ns.items[op->stream];
        count += last_ns && op->submitted_ns >= last_ns;
    }
    return count;
}

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    array_each(call, &slice->calls) {
        take_call(&state->launch, call);
    }
    array_each(op, &slice->ops) {
        take_op(state, op);
        if (context->trace->health.was_stopped)
            follow_queue(state, op);
    }
}

void launch_summary_add(struct launch_summary *into, const struct launch_summary *from) {
    histogram_merge(&into->kernel_calls, &from->kernel_calls);
    histogram_merge(&into->graph_calls, &from->graph_calls);
    histogram_merge(&into->delays, &from->delays);
#define ADD_TOTAL(field) accumulate(&into->field, from->field);
    LAUNCH_TOTALS(ADD_TOTAL)
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    struct launch_summary *launch = &state->launch;
    const struct health *health = &context->trace->health;
    launch->queued_ops = count_queued(state);
    launch->untimed_ops -= launch->queued_ops;
    if (!health->no_device_times)
        launch->launches_without_op =
            MAX(launch->kernel_calls.count - state->launched_kernels - health->launches_minus_ops, 0);
    launch_summary_add(&context->summary->launch, launch);
}

static void release(void *user_data) {
    struct state *state = user_data;
    histogram_free(&state->launch.kernel_calls);
    histogram_free(&state->launch.graph_calls);
    histogram_free(&state->launch.delays);
    idmap_free(&state->streams);
    array_free(&state->last_timed_ns);
    array_free(&state->untimed);
}

const struct analysis launches_analysis = {sizeof(struct state), take_slice, finish, release};
