/* The host's time in each CUDA function. */
#include "analysis/analysis.h"
#include "knowledge/cuda_error.h"

struct state {
    ARRAY(struct call_summary) by_name;
};

static void take_slice(void *user_data, struct analysis_context *context __attribute__((unused)),
                       const struct slice *slice) {
    struct state *state = user_data;
    array_each(call, &slice->calls) {
        if (call->flags & CALL_NESTED)
            continue;
        struct call_summary *tally = array_at(&state->by_name, call->name);
        histogram_add(&tally->durations, call->end_ns - call->start_ns);
        tally->failed += call->status != 0 && call->status != CUDA_NOT_READY;
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    for (uint32_t id = 0; id < state->by_name.count; id++) {
        const struct call_summary *tally = &state->by_name.items[id];
        if (!tally->durations.count)
            continue;
        struct call_summary *call = summary_call(context->summary, trace_text(context->trace, id));
        call->failed += tally->failed;
        histogram_merge(&call->durations, &tally->durations);
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_free_each(tally, &state->by_name, histogram_free(&tally->durations));
}

const struct analysis calls_analysis = {sizeof(struct state), take_slice, finish, release};
