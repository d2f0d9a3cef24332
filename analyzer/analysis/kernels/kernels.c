/* Kernels by name. Where device work was not recorded, the launch calls still say which ran and how often. */
#include "analysis/analysis.h"
#include "base/symbol_name.h"
#include "symbols/frames.h"

struct tally {
    int64_t ops, attempts, launches, steady_ops, steady_ns;
    struct histogram durations;
};

struct state {
    ARRAY(struct tally) by_name;
    size_t step_cursor;
};

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    array_each(op, &slice->ops) {
        if (op->kind != OP_KERNEL)
            continue;
        struct tally *tally = array_at(&state->by_name, op->name);
        tally->ops++;
        if (op_is_steady(context->steps, op, &state->step_cursor)) {
            tally->steady_ops++;
            accumulate(&tally->steady_ns, op->end_ns - op->start_ns);
        }
        if (!(op->flags & OP_UNTIMED))
            histogram_add(&tally->durations, op->end_ns - op->start_ns);
    }
    array_each(call, &slice->calls) {
        if (call->kind != CALL_LAUNCH)
            continue;
        struct tally *tally = array_at(&state->by_name, call->kernel);
        tally->attempts++;
        tally->launches += call_submits_work(call);
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    for (uint32_t id = 0; id < state->by_name.count; id++) {
        const struct tally *tally = &state->by_name.items[id];
        if (!tally->ops && !tally->attempts)
            continue;
        const char *name = symbol_demangle(&context->scratch, trace_text(context->trace, id));
        frames_ignore_kernel(&context->sites, name);

        int64_t count = context->trace->health.no_device_times ? tally->launches : tally->ops;
        if (count) {
            struct kernel_summary *kernel = summary_kernel(context->summary, name);
            kernel->count += count;
            kernel->steady_count += tally->steady_ops;
            accumulate(&kernel->steady_ns, tally->steady_ns);
            histogram_merge(&kernel->durations, &tally->durations);
        }
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_free_each(tally, &state->by_name, histogram_free(&tally->durations));
}

const struct analysis kernels_analysis = {sizeof(struct state), take_slice, finish, release};
