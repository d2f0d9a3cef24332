#include "findings/shared/pauses.h"

enum {
    MIN_EXCESS_NS = 5000000,
    MIN_EXCESS_PERCENT = 10,
    MIN_DISTANCES = 6, /* median distances from the median: four standard deviations, if steps are normal */
};

static int64_t idle_in(const struct device_timeline *timeline, const struct step_summary *step) {
    return step->duration_ns - (timeline->device == UNKNOWN ? 0 : step->busy_ns);
}

struct median_step {
    int64_t distance_ns, idle_ns, launches;
};

static struct median_step median_step_of(const struct device_timeline *timeline, const struct step_group *group) {
    struct histogram distances = {0}, idles = {0}, launches = {0};
    array_each(step, &timeline->steps) {
        if (step->kind != group->kind || step->warm_up)
            continue;
        histogram_add(&distances, llabs(step->duration_ns - group->p50_ns));
        histogram_add(&idles, idle_in(timeline, step));
        histogram_add(&launches, step->launches);
    }
    struct median_step median = {histogram_percentile(&distances, 50), histogram_percentile(&idles, 50),
                                 histogram_percentile(&launches, 50)};
    histogram_free(&distances);
    histogram_free(&idles);
    histogram_free(&launches);
    return median;
}

pause_list pauses_find(const struct rule_context *context) {
    const struct device_timeline *timeline = context->step.timeline;
    const struct step_group *group = context->step.group;
    pause_list pauses = {0};
    if (!group || group->warm_up)
        return pauses;
    struct median_step median = median_step_of(timeline, group);
    int64_t median_ns = group->p50_ns, least_ns = MAX(MIN_EXCESS_NS, median_ns / 100 * MIN_EXCESS_PERCENT);
    /* In the first step, everything is new. */
    for (const struct step_summary *step = timeline->steps.items + 1; step <= array_last(&timeline->steps); step++) {
        int64_t excess_ns = step->duration_ns - median_ns;
        if (step->kind != group->kind || step->warm_up || excess_ns < least_ns ||
            excess_ns / MIN_DISTANCES < median.distance_ns)
            continue;
        array_push(&pauses, (struct pause){
                                .step = step,
                                .excess_ns = excess_ns,
                                .idle_excess_ns = idle_in(timeline, step) - median.idle_ns,
                                .loads_code = step->roles & (ROLE_FIRST_LAUNCH | ROLE_AFTER_CODE_LOAD),
                                .tries_kernels = step->roles & ROLE_COLD && step->launches > median.launches * 3 / 2,
                            });
    }
    return pauses;
}

const struct slow_step *pause_detail(const struct rule_context *context, const struct pause *pause) {
    return array_find(slow, &context->step.timeline->slow_steps, slow->step.index == pause->step->index);
}

uint32_t pause_last_call(const struct window *window, const struct step_summary *step) {
    uint32_t found = NO_INDEX;
    int64_t longest_ns = 0, reach_ns = INT64_MAX;
    for (uint32_t i = 0; i < window->events.calls.count; i++) {
        const struct call *call = &window->events.calls.items[i];
        uint32_t in = window->call_facts[i].step;
        if (call->kind == CALL_QUERY || call->kind == CALL_HOST_RUN) /* other threads make these at any time */
            continue;
        if (in != NO_INDEX && window->steps.items[in].step.index == step->index &&
            call->start_ns - reach_ns > longest_ns) {
            longest_ns = call->start_ns - reach_ns;
            found = i;
        }
        reach_ns = call->end_ns;
    }
    return found;
}
