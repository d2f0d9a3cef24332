#include "launchers.h"

#include "../record/intern.h"
#include "../record/lock.h"
#include "../record/queue.h"
#include "../stack/python.h"

static const int64_t MIN_SILENCE_NS = 250 * MICROSECOND, IN_CALL = INT64_MAX;

/* A polling loop is shown as a call for some time after its last query, so it does not count as one. */
static int64_t last_call_ns(const struct queue *queue) {
    const struct queue_pending *pending = &queue->pending;
    bool is_in_call = LOAD(pending->start_ns) && LOAD(pending->kind) != TRACE_CALL_QUERY &&
                      LOAD(pending->kind) != TRACE_CALL_HOST_RUN && !(LOAD(pending->flags) & TRACE_CALL_LOOP);
    return is_in_call ? IN_CALL : LOAD(queue->called_ns);
}

static bool is_autograd_thread(const struct queue *queue) {
    return LOAD(queue->pending.flags) & TRACE_CALL_INHERITED ||
           python_is_autograd_name(string_text(queue->thread.name));
}

static bool is_of_job(const struct queue *queue) {
    return !queue->is_of_worker && !LOAD(queue->has_thread_exited);
}

static void add(struct launchers *launchers, const struct queue *queue) {
    struct launcher launcher = {(pid_t)queue->thread.thread, LOAD(queue->device), last_call_ns(queue)};
    if (launchers->count < MAX_LAUNCHERS) {
        launchers->items[launchers->count++] = launcher;
        return;
    }
    struct launcher *oldest = launchers->items;
    for (struct launcher *other = oldest; other < launchers->items + MAX_LAUNCHERS; other++)
        oldest = other->silent_since_ns < oldest->silent_since_ns ? other : oldest;
    if (launcher.silent_since_ns > oldest->silent_since_ns)
        *oldest = launcher;
}

/* PyTorch has an autograd thread for each device. It works for the launchers on that device, or else for any. */
static void add_autograd_calls(struct launchers *launchers, const struct queue *queue) {
    struct launcher *end = launchers->items + launchers->count;
    uint32_t device = LOAD(queue->device);
    bool has_own = false;
    for (const struct launcher *launcher = launchers->items; launcher < end; launcher++)
        has_own |= launcher->device == device;
    for (struct launcher *launcher = launchers->items; launcher < end; launcher++)
        if (!has_own || launcher->device == device)
            launcher->silent_since_ns = max_ns(launcher->silent_since_ns, last_call_ns(queue));
}

/* Sets each launcher's `silent_since_ns` to the time of its last call. */
static void read_last_calls(struct launchers *launchers) {
    const uint32_t LAUNCHES = 1u << TRACE_CALL_LAUNCH | 1u << TRACE_CALL_GRAPH_LAUNCH;
    const struct queue *latest = NULL;
    for (const struct queue *queue = queues_first(); queue; queue = queue->next) {
        if (!is_of_job(queue) || is_autograd_thread(queue))
            continue;
        if (LOAD(queue->kinds_made) & LAUNCHES)
            add(launchers, queue);
        else if (!latest || last_call_ns(queue) > last_call_ns(latest))
            latest = queue;
    }
    if (!launchers->count && latest)
        add(launchers, latest);
    for (const struct queue *queue = queues_first(); queue; queue = queue->next)
        if (is_of_job(queue) && is_autograd_thread(queue))
            add_autograd_calls(launchers, queue);
}

void launchers_read(struct launchers *launchers, int64_t started_ns, int64_t now_ns) {
    launchers->count = 0;
    lock_tables();
    read_last_calls(launchers);
    unlock_tables();
    launchers->silent_since_ns = launchers->count ? 0 : started_ns;
    launchers->is_any_active = false;
    for (struct launcher *launcher = launchers->items; launcher < launchers->items + launchers->count; launcher++) {
        bool is_silent = launcher->silent_since_ns <= now_ns - MIN_SILENCE_NS;
        launcher->silent_since_ns = is_silent ? max_ns(launcher->silent_since_ns, started_ns) : 0;
        launchers->silent_since_ns = max_ns(launchers->silent_since_ns, launcher->silent_since_ns);
        launchers->is_any_active |= !is_silent;
    }
}

bool launchers_have_called(const struct launchers *launchers) {
    struct launchers now;
    now.count = 0;
    lock_tables();
    read_last_calls(&now);
    unlock_tables();
    for (const struct launcher *old = launchers->items; old < launchers->items + launchers->count; old++)
        for (const struct launcher *fresh = now.items; fresh < now.items + now.count; fresh++)
            if (fresh->thread == old->thread && old->silent_since_ns && fresh->silent_since_ns > old->silent_since_ns)
                return true;
    return false;
}
