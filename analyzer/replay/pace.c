#include "replay/pace.h"

#include <math.h>

int64_t whole_ns(double ns) {
    return !(ns > 0) ? 0 : ns >= (double)EVENT_VALUE_MAX ? EVENT_VALUE_MAX : (int64_t)(ns + 0.5);
}

static void extend(struct lap *lap, const struct schedule *schedule, uint32_t instant) {
    if (schedule->instants[instant].ns > lap->end_ns) {
        lap->end_ns = schedule->instants[instant].ns;
        lap->last = instant;
    }
}

static struct lap whole_span(const struct schedule *schedule) {
    struct lap lap = {INFINITY, -INFINITY, NO_INDEX};
    for (uint32_t i = 0; i < schedule->graph->window->events.ops.count; i++) {
        uint32_t start = op_start(schedule->graph, i);
        if (isfinite(schedule->instants[start].ns))
            lap.start_ns = MIN(lap.start_ns, schedule->instants[start].ns);
        extend(&lap, schedule, start + 1);
    }
    return lap.last == NO_INDEX ? (struct lap){.last = NO_INDEX} : lap;
}

/* Other threads may poll or wait at any time, which says nothing of the step. */
static bool paces(const struct window *window, uint32_t call) {
    return window->calls[call].op_count || window->calls[call].roles & ROLE_SYNC;
}

lap_list schedule_laps(const struct schedule *schedule) {
    const struct window *window = schedule->graph->window;
    lap_list laps = {0};
    if (!window->steps.count && window->events.ops.count)
        array_push(&laps, whole_span(schedule));

    struct lap lap = {.last = NO_INDEX};
    uint32_t open = NO_INDEX, next = 0, count = (uint32_t)window->events.calls.count;
    for (uint32_t call = 0; window->steps.count; call++) {
        for (; next < window->events.ops.count && window->ops[window->launch_order[next]].calls_before <= call; next++)
            extend(&lap, schedule, op_start(schedule->graph, window->launch_order[next]) + 1);
        if (call < count && !paces(window, call))
            continue;
        if (call == count || window->calls[call].step != open) {
            if (open != NO_INDEX && window->steps.items[open].counted)
                array_push(&laps, lap);
            if (call == count)
                break;
            open = window->calls[call].step;
            bool waited = open != NO_INDEX && window->steps.items[open].step.awaited;
            lap.start_ns = waited ? MAX(lap.end_ns, schedule->instants[call_start(call)].ns) : lap.end_ns;
        }
        extend(&lap, schedule, call_start(call) + 1);
    }
    return laps;
}

static double length_of(const struct lap *lap) {
    return lap->end_ns - lap->start_ns;
}

static int by_length(const void *a, const void *b) {
    return COMPARE(length_of(a), length_of(b));
}

struct pace schedule_pace(const struct schedule *schedule) {
    lap_list laps = schedule_laps(schedule);
    struct pace pace = {UNKNOWN, UNKNOWN};
    double total_ns = 0;
    array_each(lap, &laps) {
        total_ns += length_of(lap);
    }
    array_sort(&laps, by_length);
    if (laps.count) {
        pace.median_ns =
            whole_ns((length_of(&laps.items[(laps.count - 1) / 2]) + length_of(&laps.items[laps.count / 2])) / 2);
        pace.mean_ns = whole_ns(total_ns / (double)laps.count);
    }
    array_free(&laps);
    return pace;
}

struct pace replay_pace(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                        enum outlook outlook) {
    struct schedule schedule = schedule_replay(graph, lists, list_count, outlook);
    struct pace pace = schedule_pace(&schedule);
    schedule_free(&schedule);
    return pace;
}
