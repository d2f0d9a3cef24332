#include "analysis/time/stream_blockers.h"

static void add_run(struct stream_blockers *blockers, const struct call *run) {
    for (size_t number = blockers->count; number-- > stream_blockers_first_kept(blockers, 0);) {
        struct stream_blocker *blocker = &blockers->ring[number % RECENT_BLOCKERS];
        if (blocker->run == run->object) {
            blocker->end_ns = run->end_ns;
            return;
        }
    }
}

void stream_blockers_add_call(struct stream_blockers *blockers, const struct call *call) {
    if (call->kind == CALL_HOST_RUN && call->object)
        add_run(blockers, call);
    if (!call_blocks_stream(call))
        return;
    blockers->ring[blockers->count++ % RECENT_BLOCKERS] = (struct stream_blocker){
        .queued_ns = call->start_ns,
        .run = call->kind == CALL_HOST_FUNCTION ? call->object : 0,
        .stack = site_stack(call->origin),
        .device = call->device,
        .cause = call->kind == CALL_HOST_FUNCTION ? IDLE_HOST_FUNCTION
                 : call->kind == CALL_PREFETCH    ? IDLE_PREFETCH
                                                  : IDLE_STREAM_WAIT,
    };
}
