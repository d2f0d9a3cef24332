#include "analysis/time/stream_holds.h"

static void add_run(struct stream_holds *holds, const struct call *run) {
    for (size_t number = holds->count; number-- > stream_holds_from(holds, 0);) {
        struct stream_hold *hold = &holds->ring[number % RECENT_STREAM_HOLDS];
        if (hold->run == run->object) {
            hold->end_ns = run->end_ns;
            return;
        }
    }
}

void stream_holds_add_call(struct stream_holds *holds, const struct call *call) {
    if (call->kind == CALL_HOST_RUN && call->object)
        add_run(holds, call);
    if (!call_holds_stream(call))
        return;
    holds->ring[holds->count++ % RECENT_STREAM_HOLDS] = (struct stream_hold){
        .queued_ns = call->start_ns,
        .run = call->kind == CALL_HOST_FUNCTION ? call->object : 0,
        .stack = site_stack(call->origin),
        .device = call->device,
        .cause = call->kind == CALL_HOST_FUNCTION ? IDLE_HOST_FUNCTION
                 : call->kind == CALL_PREFETCH    ? IDLE_PREFETCH
                                                  : IDLE_STREAM_WAIT,
    };
}
