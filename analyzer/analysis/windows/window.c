#include "analysis/windows/window.h"

#include "base/alloc.h"
#include "base/time_sort.h"

enum { MAX_CALLS_SEARCHED = 64 }; /* other threads' calls may lie between an op's call and the time it gives */

uint32_t window_calls_begun_by(const struct window *window, int64_t time_ns) {
    return (uint32_t)array_count_until(&window->events.calls, start_ns, time_ns);
}

/* Finds the call that submitted an op. With a coarse clock several calls cover its time, and the correlation decides.
 */
static uint32_t find_call(const struct window *window, const struct op *op) {
    uint32_t end = window_calls_begun_by(window, op->call.start_ns), found = NO_INDEX;
    for (uint32_t i = end; i-- > 0 && end - i <= MAX_CALLS_SEARCHED;) {
        const struct call *call = &window->events.calls.items[i];
        if (call->thread != op->call.thread || call->end_ns < op->call.start_ns)
            continue;
        if (call->correlation == op->correlation)
            return i;
        found = found == NO_INDEX ? i : found;
    }
    return found;
}

static uint32_t step_at(const struct window *window, int64_t time_ns) {
    uint32_t ended = (uint32_t)array_count_until(&window->steps, step.end_ns, time_ns);
    return ended < window->steps.count && window->steps.items[ended].step.start_ns <= time_ns ? ended : NO_INDEX;
}

static bool is_counted_step(const struct window *window, uint32_t step) {
    return !window->steps.count || (step != NO_INDEX && window->steps.items[step].counted);
}

/* Ops with no call that run before any with one were already queued when the recording began. */
static uint32_t count_already_queued(const struct window *window) {
    for (uint32_t i = 0; i < window->events.ops.count; i++)
        if (window->events.ops.items[i].flags & OP_HAS_CALL)
            return i;
    return 0;
}

/* Sorts the ops by submission. An op with no call was submitted before it started, and before the next op on its
 * stream was submitted. */
static void order_launches(struct window *window) {
    size_t count = window->events.ops.count;
    int64_t *keys = xcalloc(count + 1, sizeof *keys);
    struct idmap next_on_stream = {0}; /* by stream: the next op's calls_before + 1 */
    uint32_t already_queued = count_already_queued(window);
    for (uint32_t i = (uint32_t)count; i-- > 0;) {
        const struct op *op = &window->events.ops.items[i];
        uint32_t *next = idmap_slot(&next_on_stream, idmap_pair((uint32_t)op->device, op->stream));
        uint32_t call = window->op_facts[i].call;
        uint32_t begun = call != NO_INDEX     ? call + 1
                         : i < already_queued ? 0
                                              : MIN(window_calls_begun_by(window, op_submitted_ns(op)), *next - 1);
        *next = begun + 1;
        window->op_facts[i].calls_before = begun;
        keys[i] = (int64_t)idmap_pair(begun, i);
    }
    sort_numbers(keys, count);
    window->launch_order = xcalloc(count + 1, sizeof *window->launch_order);
    for (size_t i = 0; i < count; i++)
        window->launch_order[i] = (uint32_t)keys[i];
    idmap_free(&next_on_stream);
    free(keys);
}

static void measure_idle_time(struct window *window) {
    struct idmap last_to_end = {0}; /* by device: the index + 1 of the op that ends last */
    const struct op *ops = window->events.ops.items;
    for (uint32_t i = 0; i < window->events.ops.count; i++) {
        uint32_t *last = idmap_slot(&last_to_end, (uint32_t)ops[i].device);
        int64_t busy_until_ns = *last                 ? ops[*last - 1].end_ns
                                : window->steps.count ? window->host.start_ns
                                                      : ops[i].start_ns;
        window->op_facts[i].idle_ns = MAX(ops[i].start_ns - MAX(busy_until_ns, ops[i].unobserved_until_ns), 0);
        *last = *last && ops[i].end_ns < busy_until_ns ? *last : i + 1;
    }
    idmap_free(&last_to_end);
}

static void measure_input_wait(struct window *window) {
    size_t next = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        for (; next < window->kept_idle.count; next++) {
            const struct idle_stretch *stretch = &window->kept_idle.items[next];
            if (stretch->op_start_ns == op->start_ns ? stretch->device != op->device
                                                     : stretch->op_start_ns > op->start_ns)
                break;
            if (stretch->op_start_ns == op->start_ns && stretch->cause == IDLE_INPUT && !stretch->has_line)
                window->op_facts[i].input_wait_ns += stretch->time.end_ns - stretch->time.start_ns;
        }
    }
}

void window_link(struct window *window) {
    for (size_t i = 0; i < window->events.calls.count; i++) {
        const struct call *call = &window->events.calls.items[i];
        struct call_facts *facts = &window->call_facts[i];
        facts->op = NO_INDEX;
        facts->step = step_at(window, call->start_ns);
        facts->counted = is_counted_step(window, facts->step);
    }
    for (uint32_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        struct op_facts *facts = &window->op_facts[i];
        facts->call = op->flags & OP_HAS_CALL ? find_call(window, op) : NO_INDEX;
        if (facts->call != NO_INDEX && !window->call_facts[facts->call].op_count++)
            window->call_facts[facts->call].op = i;
    }
    order_launches(window);
    measure_idle_time(window);
    measure_input_wait(window);
    for (struct op_facts *facts = window->op_facts; facts < window->op_facts + window->events.ops.count; facts++) {
        facts->step = facts->calls_before ? window->call_facts[facts->calls_before - 1].step : NO_INDEX;
        facts->counted = is_counted_step(window, facts->step);
    }
}

int64_t window_prefetched_bytes(const struct window *window) {
    const struct op *ops = window->events.ops.items, *model = NULL;
    double earlier = 0, own = 0, bytes = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        model = window->op_facts[i].roles & ROLE_MODEL ? &ops[i] : model;
        *(window->op_facts[i].calls_before ? &own : &earlier) += ops[i].kind == OP_KERNEL;
    }
    if (!model || !own || earlier * (double)window->steps.count < own)
        return 0;
    for (size_t i = 0; i < window->events.ops.count; i++)
        if (window->op_facts[i].roles & ROLE_BATCH && window->op_facts[i].calls_before &&
            ops[i].stream != model->stream)
            bytes += (double)ops[i].bytes;
    return (int64_t)MIN(bytes * (earlier + own) / own, (double)EVENT_VALUE_MAX);
}

void kept_windows_free(struct kept_windows *kept) {
    for (struct window *window = kept->windows; window < kept->windows + WINDOW_KIND_COUNT; window++) {
        event_lists_free(&window->events);
        free(window->call_facts);
        free(window->op_facts);
        free(window->sample_sites);
        free(window->launch_order);
        array_free(&window->kept_idle);
        array_free(&window->activities);
        array_free(&window->steps);
    }
    trace_free(&kept->trace);
}
