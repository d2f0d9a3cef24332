#include "analysis/windows/window_activities.h"

#include "analysis/threads/activity_finder.h"

/* A thread that takes over from another, as in a backward pass, has waited only since that one's last submission. */
static int64_t gap_start_ns(const struct call *call, const struct call *previous, const struct call *last_submission) {
    bool takes_over = last_submission && (!previous || (call->flags | last_submission->flags) & CALL_INHERITED_STACK);
    return MAX(previous ? previous->end_ns : 0, takes_over ? last_submission->end_ns : 0);
}

void window_find_activities(struct window *window, const struct event_lists *events, struct analysis_context *context) {
    if (!events->stack_samples.count)
        return;
    struct activity_finder finder = {.context = context};
    array_each(sample, &events->stack_samples) {
        sample_store_add(&finder.samples, sample);
    }
    struct idmap launchers = {0}, last_calls = {0}; /* by thread; the second has indices + 1 */
    array_each(call, &events->calls) {
        *idmap_slot(&launchers, call->thread) |= call_submits_work(call);
    }
    const struct call *calls = events->calls.items, *last_submission = NULL;
    for (uint32_t i = 0; i < events->calls.count; i++) {
        if (!idmap_get(&launchers, calls[i].thread))
            continue;
        uint32_t *last = idmap_slot(&last_calls, calls[i].thread);
        int64_t start_ns = gap_start_ns(&calls[i], *last ? &calls[*last - 1] : NULL, last_submission);
        struct interval gap = {MAX(start_ns, window->host.start_ns), calls[i].start_ns};
        const activity_time_list *found =
            activity_finder_divide(&finder, calls[i].thread, site_stack(calls[i].origin), GAP_BETWEEN_CALLS, gap);
        array_each(time, found) {
            array_push(&window->activities, (struct gap_activity){i, activity_of(context, time->activity), time->ns});
        }
        *last = i + 1;
        if (call_submits_work(&calls[i])) {
            last_submission = &calls[i];
            activity_finder_add_submission(&finder, last_submission);
        }
    }
    idmap_free(&launchers);
    idmap_free(&last_calls);
    activity_finder_free(&finder);
}
