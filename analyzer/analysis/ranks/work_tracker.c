#include "analysis/ranks/work_tracker.h"

/* Whether the call returns only after all earlier work. A wait for an event does not, since the event may be old. */
static bool awaits_work(const struct call *call) {
    bool follows_all_work = call->kind == CALL_COPY ? call->direction == DIRECTION_DTOH : !call->object;
    return call->status == 0 && call_blocks(call) && follows_all_work;
}

void tracker_add_call(struct work_tracker *tracker, const struct call *call) {
    bool submits = call_submits_work(call), awaits = awaits_work(call);
    if (submits)
        tracker->recent[tracker->count++ % RECENT_SUBMISSIONS] =
            (struct submitted){call->start_ns, call->kernel ?: call->name, site_stack(call->origin)};
    if (awaits && tracker->count) {
        tracker->finished = tracker->recent[(tracker->count - 1) % RECENT_SUBMISSIONS];
        tracker->awaited_ns = call->start_ns;
    }
    if (submits || awaits || call->kind == CALL_HOST_RUN)
        tracker->active_ns = MAX(tracker->active_ns, call->end_ns);
}

void tracker_add_op(struct work_tracker *tracker, const struct op *op) {
    if (op->flags & OP_UNTIMED)
        return;
    tracker->active_ns = MAX(tracker->active_ns, op->end_ns);
    if (op->flags & OP_HAS_CALL && op->call.start_ns >= tracker->finished.time_ns)
        tracker->finished = (struct submitted){op->call.start_ns, op->kind == OP_KERNEL ? op->name : op->call.name,
                                               site_stack(op->call.origin)};
}

const struct submitted *tracker_first_unfinished(const struct work_tracker *tracker) {
    for (size_t i = tracker->count - MIN(tracker->count, RECENT_SUBMISSIONS); i < tracker->count; i++)
        if (tracker->recent[i % RECENT_SUBMISSIONS].time_ns > tracker->finished.time_ns)
            return &tracker->recent[i % RECENT_SUBMISSIONS];
    return NULL;
}
