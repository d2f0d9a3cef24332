#include "import/zernel/reorder_buffer.h"

#include "base/time_sort.h"

/* The clocks of host and device differ, so an op can seem to start before its call. It waits this long for one. */
static const int64_t MAX_SKEW_NS = 1000000000;

enum { CALLS_AHEAD = 8 }; /* time enough for a fetch from memory */

#define SORT(queue)                                                                                          \
    ((queue)->items                                                                                          \
         ? time_sort((queue)->items + (queue)->done, (queue)->count - (queue)->done, sizeof *(queue)->items) \
         : (void)0)
#define NEXT_TIME(queue, time) ((queue)->done < (queue)->count ? (queue)->items[(queue)->done].time : INT64_MAX)
#define TAKE(queue) (&(queue)->items[(queue)->done++])

#define DROP(list, dropped)                                                          \
    ((dropped) ? (void)memmove((list)->items, (list)->items + (dropped),             \
                               ((list)->count -= (dropped)) * sizeof *(list)->items) \
               : (void)0)
#define DROP_DONE(queue) (DROP(queue, (queue)->done), (queue)->done = 0)

/* Points a slice's list at the events that come before the cut. */
#define VIEW_BEFORE(view, list, time, cut_ns)                              \
    for ((view).items = (list).items, (view).count = (list).count;         \
         (view).count && (view).items[(view).count - 1].time >= (cut_ns);) \
    (view).count--

_Static_assert(offsetof(struct call, start_ns) == 0 && offsetof(struct op, start_ns) == 0 &&
                   offsetof(struct memory_event, time_ns) == 0 && offsetof(struct sample, end_ns) == 0 &&
                   offsetof(struct collective, start_ns) == 0,
               "time_sort finds the time there");

static size_t count_held(const struct reorder_buffer *buffer) {
    return buffer->calls.count + buffer->ops.count + buffer->aliases.count + buffer->nvtx_events.count +
           buffer->memory_rows.count + buffer->memory.count + buffer->ranges.count + buffer->samples.count +
           buffer->collectives.count;
}

/* Autograd's threads work within the ranges of the thread that waits for them. That one has just launched a kernel, to
 * make the first gradient. */
static uint32_t scope_of_call(struct reorder_buffer *buffer, const struct call *call) {
    uint32_t scope = nvtx_scope(&buffer->nvtx, call->thread);
    if (call->flags & CALL_INHERITED_STACK)
        return scope ?: nvtx_scope(&buffer->nvtx, buffer->forward_thread);
    if (call->kind == CALL_LAUNCH)
        buffer->forward_thread = call->thread;
    return scope;
}

/* Works on the next thing that the host did, if that was before the limit. */
static bool process_host_event(struct reorder_buffer *buffer, int64_t limit_ns) {
    int64_t nvtx_ns = NEXT_TIME(&buffer->nvtx_events, time_ns), call_ns = NEXT_TIME(&buffer->calls, start_ns),
            alias_ns = NEXT_TIME(&buffer->aliases, time_ns), memory_ns = NEXT_TIME(&buffer->memory_rows, time_ns);
    int64_t collective_ns = NEXT_TIME(&buffer->collectives, start_ns);
    int64_t next_ns = MIN(MIN(nvtx_ns, call_ns), MIN(alias_ns, memory_ns));
    next_ns = MIN(next_ns, collective_ns);
    if (next_ns >= limit_ns)
        return false;

    if (next_ns == nvtx_ns) {
        nvtx_apply(&buffer->nvtx, TAKE(&buffer->nvtx_events), &buffer->ranges);
    } else if (next_ns == call_ns) {
        struct call *call = TAKE(&buffer->calls);
        call->origin.scope = scope_of_call(buffer, call);
        join_prefetch(&buffer->join, call + MIN(CALLS_AHEAD, buffer->calls.count - buffer->calls.done));
        if (!buffer->host_only)
            join_add_call(&buffer->join, call);
    } else if (next_ns == alias_ns) {
        const struct alias *alias = TAKE(&buffer->aliases);
        join_add_alias(&buffer->join, alias->correlation, alias->call_correlation);
    } else if (next_ns == collective_ns) {
        struct collective *collective = TAKE(&buffer->collectives);
        collective->origin.scope = nvtx_scope(&buffer->nvtx, collective->thread);
        collective->correlation = join_widen_correlation(&buffer->join, collective->correlation);
    } else {
        struct memory_event *event = TAKE(&buffer->memory_rows);
        event->origin.scope = nvtx_scope(&buffer->nvtx, event->thread);
        allocations_apply(&buffer->allocations, event, &buffer->memory);
    }
    return true;
}

/* Looking further for one op's call would push the next ops' calls out of the join. Each may have aliases there too. */
static bool is_far_ahead(const struct reorder_buffer *buffer, const struct op *op) {
    enum { MAX_LEAD = JOIN_EVICTED_CALLS / 4 };

    size_t done = buffer->calls.done;
    return done >= MAX_LEAD && buffer->calls.items[done - MAX_LEAD].start_ns > op->start_ns;
}

/* Returns false if the op's call may yet turn up in an unread chunk. */
static bool find_call(struct reorder_buffer *buffer, struct op *op, int64_t watermark_ns) {
    while (process_host_event(buffer, op->start_ns + 1))
        continue;
    int64_t limit_ns = op->start_ns + MAX_SKEW_NS;
    while (!join_match(&buffer->join, op) && !is_far_ahead(buffer, op))
        if (!process_host_event(buffer, MIN(limit_ns, watermark_ns)))
            return limit_ns <= watermark_ns;
    return true;
}

/* Across a missing segment, nothing says that a device was idle. Its time resumes with its first op after the hole. */
static void mark_resumption(struct reorder_buffer *buffer, struct op *op) {
    int64_t gaps = op->resumes_ns;
    op->resumes_ns = 0;
    if (op->flags & OP_UNTIMED)
        return;
    struct device_progress *progress = array_at(&buffer->devices, (size_t)op->device);
    if (gaps > progress->gaps && progress->end_ns && op->start_ns > progress->end_ns)
        op->resumes_ns = op->start_ns;
    *progress = (struct device_progress){MAX(progress->end_ns, op->end_ns), MAX(progress->gaps, gaps)};
}

/* Works on all that can be settled, and returns the time before which everything has been. */
static int64_t process_until(struct reorder_buffer *buffer, int64_t watermark_ns) {
    bool can_wait = count_held(buffer) < MAX_BUFFERED_EVENTS / 2;
    for (; NEXT_TIME(&buffer->ops, start_ns) < watermark_ns; buffer->ops.done++, buffer->op_count++) {
        struct op *op = &buffer->ops.items[buffer->ops.done];
        if (!find_call(buffer, op, watermark_ns) && can_wait)
            return op->start_ns;
        mark_resumption(buffer, op);
    }
    while (process_host_event(buffer, watermark_ns))
        continue;
    return watermark_ns;
}

bool reorder_buffer_flush(struct reorder_buffer *buffer, int64_t watermark_ns, size_t slice_events,
                          const struct slice_sink *sink) {
    /* A release costs time for every event held, so it waits until enough of them are new to pay for it. */
    if (watermark_ns != INT64_MAX && count_held(buffer) <= buffer->held + buffer->held / 4)
        return true;

    SORT(&buffer->calls);
    SORT(&buffer->ops);
    SORT(&buffer->aliases);
    SORT(&buffer->nvtx_events);
    SORT(&buffer->memory_rows);
    SORT(&buffer->samples);
    SORT(&buffer->collectives);
    int64_t cut_ns = process_until(buffer, watermark_ns);

    struct slice slice = {0};
    VIEW_BEFORE(slice.calls, buffer->calls, start_ns, cut_ns);
    VIEW_BEFORE(slice.ops, buffer->ops, start_ns, cut_ns);
    VIEW_BEFORE(slice.memory, buffer->memory, time_ns, cut_ns);
    VIEW_BEFORE(slice.ranges, buffer->ranges, end_ns, cut_ns);
    VIEW_BEFORE(slice.samples, buffer->samples, end_ns, cut_ns);
    VIEW_BEFORE(slice.collectives, buffer->collectives, start_ns, cut_ns);
    slice_feed(slice, slice_events, sink);

    DROP(&buffer->calls, slice.calls.count);
    DROP(&buffer->ops, slice.ops.count);
    DROP(&buffer->memory, slice.memory.count);
    DROP(&buffer->ranges, slice.ranges.count);
    DROP(&buffer->samples, slice.samples.count);
    DROP(&buffer->collectives, slice.collectives.count);
    buffer->collectives.done -= slice.collectives.count;
    buffer->calls.done -= slice.calls.count;
    buffer->ops.done -= slice.ops.count;
    DROP_DONE(&buffer->aliases);
    DROP_DONE(&buffer->nvtx_events);
    DROP_DONE(&buffer->memory_rows);
    buffer->held = count_held(buffer);
    return buffer->held <= MAX_BUFFERED_EVENTS;
}

void reorder_buffer_free(struct reorder_buffer *buffer) {
    array_free(&buffer->calls);
    array_free(&buffer->ops);
    array_free(&buffer->aliases);
    array_free(&buffer->nvtx_events);
    array_free(&buffer->memory_rows);
    array_free(&buffer->memory);
    array_free(&buffer->ranges);
    array_free(&buffer->samples);
    array_free(&buffer->collectives);
    array_free(&buffer->devices);
    join_free(&buffer->join);
    nvtx_free(&buffer->nvtx);
    allocations_free(&buffer->allocations);
}
