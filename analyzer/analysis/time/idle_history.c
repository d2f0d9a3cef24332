/* Keeps what idle.c needs to know of the calls and ops before a gap. */
#include "analysis/time/idle.h"

static bool must_have_op(const struct call *call, uint32_t roles) {
    return roles & (ROLE_KERNEL | ROLE_GRAPH) || (call->bytes > 0 && call->direction != DIRECTION_HTOH);
}

void idle_add_call(struct host_history *host, const struct call *call, uint32_t roles) {
    if (call_blocks(call))
        host->waits[host->wait_count++ % RECENT_WAITS] =
            (struct wait){call->start_ns, call->end_ns, site_stack(call->origin)};
    if (call_submits_work(call))
        host->submitter = call->thread;
    if (must_have_op(call, roles) && host->submitted - host->started < MAX_PENDING)
        host->pending[host->submitted++ % MAX_PENDING] = call->start_ns;
}

enum host_delay_kind idle_delay_kind(const struct host_history *host, const struct call *call, uint32_t roles) {
    if (call->kind == CALL_ALLOCATE || call->kind == CALL_FREE)
        return DELAY_ALLOCATION;
    if (call->kind == CALL_MODULE_LOAD || call->flags & CALL_LOADED_MODULE)
        return DELAY_MODULE_LOAD;
    if (call->kind == CALL_OTHER || call->kind == CALL_QUERY || call->kind == CALL_PREFETCH)
        return call_is_slow(call) && call->thread == host->submitter ? DELAY_SLOW_CALL : DELAY_KIND_COUNT;
    if (roles & (ROLE_UPLOAD | ROLE_DOWNLOAD) && copy_is_staged(call->host_memory, call->bytes))
        return DELAY_STAGING;
    bool is_held_up = call->end_ns - call->start_ns > MIN_SAMPLED_GAP_NS && call_returns_at_once(call);
    return is_held_up && call->thread == host->submitter ? DELAY_SLOW_CALL : DELAY_KIND_COUNT;
}

void idle_add_delay(struct device_history *device, enum host_delay_kind kind, struct interval time, uint32_t stack) {
    struct host_delay *delay = &device->delays[kind];
    int64_t added_ns = time.end_ns - MAX(time.start_ns, MAX(delay->end_ns, device->end_ns));
    if (added_ns <= 0)
        return;
    delay->stack = added_ns >= delay->covered_ns ? stack : delay->stack;
    delay->covered_ns += added_ns;
    delay->end_ns = time.end_ns;
}

void idle_add_op(struct host_history *host, struct device_history *device, const struct op *op) {
    if (op->kind == OP_KERNEL)
        *array_at(&host->has_run, op->name) = true;
    if (op->flags & OP_HAS_CALL)
        while (host->started < host->submitted && host->pending[host->started % MAX_PENDING] <= op->call.start_ns)
            host->started++;
    if (op->end_ns < device->end_ns)
        return;
    device->end_ns = op->end_ns;
    device->stream = op->stream;
    device->submitted_ns = op_submitted_ns(op);
    const struct stream_blockers *blockers = &host->stream_blockers;
    device->first_blocker = stream_blockers_first_kept(blockers, device->first_blocker);
    while (device->first_blocker < blockers->count &&
           blocker_is_over(stream_blocker_at(blockers, device->first_blocker), device))
        device->first_blocker++;
    for (struct host_delay *delay = device->delays; delay < device->delays + DELAY_KIND_COUNT; delay++)
        delay->covered_ns = MIN(delay->covered_ns, MAX(delay->end_ns - op->end_ns, 0));
}
