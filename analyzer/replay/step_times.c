#include "replay/step_times.h"

#include <math.h>

static void extend(struct step_span *span, const struct schedule *schedule, uint32_t instant) {
    if (schedule->instants[instant].ns > span->end_ns) {
        span->end_ns = schedule->instants[instant].ns;
        span->last = instant;
    }
}

static struct step_span span_of_ops(const struct schedule *schedule) {
    struct step_span span = {INFINITY, -INFINITY, NO_INDEX, .share = 1};
    for (uint32_t i = 0; i < schedule->graph->window->events.ops.count; i++) {
        uint32_t start = op_start(schedule->graph, i);
        if (isfinite(schedule->instants[start].ns))
            span.start_ns = MIN(span.start_ns, schedule->instants[start].ns);
        extend(&span, schedule, start + 1);
    }
    return span.last == NO_INDEX ? (struct step_span){.last = NO_INDEX, .share = 1} : span;
}

/* Calls that neither submit nor sync may come from other threads at any time, so they do not extend a step. */
static bool belongs_to_step(const struct window *window, uint32_t call) {
    return window->call_facts[call].op_count || window->call_facts[call].roles & ROLE_SYNC;
}

/* Returns how long before a step's first call the host was in no step. `previous` is the call before that one. */
static double time_between_steps(const struct window *window, uint32_t step, uint32_t previous) {
    if (step == NO_INDEX || step == 0 || previous == NO_INDEX)
        return 0;
    const struct window_step *entry = &window->steps.items[step];
    return (double)MAX(entry->step.start_ns - MAX(entry[-1].step.end_ns, window->events.calls.items[previous].end_ns),
                       0);
}

/* The first step of a recording begins at its first op, and the last ends at its last op, as a device's time does. */
static struct step_span within_recording(const struct schedule *schedule, struct step_span span, uint32_t step) {
    const struct window *window = schedule->graph->window;
    bool is_first = window->has_first_step && step == 0,
         is_last = window->has_last_step && step + 1 == window->steps.count;
    struct step_span ops = is_first || is_last ? span_of_ops(schedule) : span;
    if (ops.last != NO_INDEX && is_first)
        span.start_ns = MIN(MAX(span.start_ns, ops.start_ns), span.end_ns);
    if (ops.last != NO_INDEX && is_last && ops.end_ns > span.start_ns && ops.end_ns < span.end_ns)
        span = (struct step_span){span.start_ns, ops.end_ns, .last = ops.last};
    span.share = window->steps.items[step].weight;
    return span;
}

step_span_list schedule_step_spans(const struct schedule *schedule) {
    const struct window *window = schedule->graph->window;
    step_span_list spans = {0};
    if (!window->steps.count && window->events.ops.count)
        array_push(&spans, span_of_ops(schedule));

    struct step_span span = {.last = NO_INDEX};
    uint32_t open = NO_INDEX, previous = NO_INDEX, next = 0, count = (uint32_t)window->events.calls.count;
    for (uint32_t call = 0; window->steps.count; call++) {
        for (; next < window->events.ops.count && window->op_facts[window->launch_order[next]].calls_before <= call;
             next++)
            extend(&span, schedule, op_start(schedule->graph, window->launch_order[next]) + 1);
        if (call < count && !belongs_to_step(window, call))
            continue;
        if (call == count || window->call_facts[call].step != open) {
            if (open != NO_INDEX && window->steps.items[open].counted)
                array_push(&spans, within_recording(schedule, span, open));
            if (call == count)
                break;
            open = window->call_facts[call].step;
            double wait_ns = MAX(schedule->instants[call_start(call)].ns - span.end_ns, 0);
            span.start_ns = span.end_ns + MIN(wait_ns, time_between_steps(window, open, previous));
        }
        extend(&span, schedule, call_start(call) + 1);
        previous = call;
    }
    double total_weight = array_sum_real(each, &spans, each->share);
    array_each(each, &spans) {
        each->share /= total_weight;
    }
    return spans;
}

static double length_of(const struct step_span *span) {
    return span->end_ns - span->start_ns;
}

static int by_length(const void *a, const void *b) {
    return COMPARE(length_of(a), length_of(b));
}

struct step_times schedule_step_times(const struct schedule *schedule) {
    step_span_list spans = schedule_step_spans(schedule);
    struct step_times times = {UNKNOWN, UNKNOWN};
    double mean_ns = array_sum_real(span, &spans, span->share * length_of(span));
    array_sort(&spans, by_length);
    if (spans.count) {
        times.median_ns =
            whole_ns((length_of(&spans.items[(spans.count - 1) / 2]) + length_of(&spans.items[spans.count / 2])) / 2);
        times.mean_ns = whole_ns(mean_ns);
    }
    array_free(&spans);
    return times;
}

struct step_times replay_step_times(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                                    enum scenario scenario) {
    struct schedule schedule = schedule_replay(graph, lists, list_count, scenario);
    struct step_times times = schedule_step_times(&schedule);
    schedule_free(&schedule);
    return times;
}
