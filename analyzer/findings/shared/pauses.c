#include "findings/shared/pauses.h"

enum {
    MIN_EXCESS_NS = 5000000,
    MIN_EXCESS_PERCENT = 10,
    MIN_REGULAR_PERCENT = 75,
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

/* Without stacks, a step that runs a new kernel may have compiled it. With them, its idle time says whether it did. */
static bool loads_code(const struct step_summary *step, bool has_stacks) {
    if (has_stacks)
        return step->main_idle_cause == IDLE_COMPILATION || step->main_idle_cause == IDLE_MODULE_LOAD;
    return step->roles & (ROLE_FIRST_LAUNCH | ROLE_AFTER_CODE_LOAD);
}

pause_list pauses_find(const struct rule_context *context) {
    const struct device_timeline *timeline = context->step.timeline;
    const struct step_group *group = context->step.group;
    pause_list pauses = {0};
    if (!group || group->warm_up)
        return pauses;
    struct median_step median = median_step_of(timeline, group);
    int64_t median_ns = group->p50_ns, least_ns = MAX(MIN_EXCESS_NS, median_ns / 100 * MIN_EXCESS_PERCENT);
    bool has_stacks =
        array_find(part, &group->parts.by_site,
                   part->activity && part->activity->own.site && strcmp(part->activity->own.site->kind, "python") == 0);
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
                                .loads_code = loads_code(step, has_stacks),
                                .tries_kernels = step->roles & ROLE_COLD && step->launches > median.launches * 3 / 2,
                            });
    }
    return pauses;
}

/* Returns the period in steps, or 0 if the pauses come at irregular intervals, as on a busy machine. */
static int64_t period_of(const pause_list *pauses, int min_regular_percent) {
    const struct pause *list = pauses->items;
    struct histogram intervals = {0};
    for (size_t i = 1; i < pauses->count; i++)
        histogram_add(&intervals, list[i].step->index - list[i - 1].step->index);
    int64_t period = histogram_percentile(&intervals, 50), regular = 0, count = intervals.count;
    histogram_free(&intervals);
    for (size_t i = 1; i < pauses->count; i++)
        regular += llabs(list[i].step->index - list[i - 1].step->index - period) <= period / 5;
    return period > 1 && regular * 100 >= count * min_regular_percent ? period : 0;
}

/* The length that MIN_PAUSES of them reach. */
static int64_t long_pause_ns(const pause_list *pauses) {
    int64_t longest_ns[MIN_PAUSES] = {0};
    array_each(pause, pauses) {
        int64_t ns = pause->excess_ns;
        for (int i = 0; i < MIN_PAUSES; i++) {
            int64_t displaced_ns = MIN(ns, longest_ns[i]);
            longest_ns[i] = MAX(ns, longest_ns[i]);
            ns = displaced_ns;
        }
    }
    return longest_ns[MIN_PAUSES - 1];
}

static void select_pauses(const pause_list *all, int64_t least_ns, pause_list *selected) {
    selected->count = 0;
    array_append(selected, all);
    array_keep_if(pause, selected, pause->excess_ns >= least_ns);
}

/* Returns the period, or 0, and the pauses that have it. The long ones are tried first, since shorter ones could hide
 * it. But the same work can be quick now and then, so a minority of shorter ones may complete an unbroken period, and
 * any number may continue one. */
static int64_t find_period(const pause_list *all, pause_list *periodic) {
    int64_t least_ns = long_pause_ns(all) / 2, period = 0;
    size_t long_count = array_count_if(pause, all, pause->excess_ns >= least_ns);
    for (; !period && least_ns; least_ns /= 2) {
        select_pauses(all, least_ns, periodic);
        if (periodic->count >= 2 * long_count)
            break;
        period = period_of(periodic, periodic->count == long_count ? MIN_REGULAR_PERCENT : 100);
    }
    for (; period && least_ns >= MIN_EXCESS_NS; least_ns /= 2) {
        select_pauses(all, least_ns, periodic);
        if (llabs(period_of(periodic, 100) - period) > period / 5)
            break;
    }
    if (period)
        select_pauses(all, 2 * least_ns, periodic);
    return period;
}

/* A pause with CUDA calls in it, as a checkpoint has, may lie across the boundary of two steps. It then goes by the
 * step that has more of it. */
static void join_split_pauses(pause_list *pauses) {
    size_t kept = 0;
    for (size_t i = 0; i < pauses->count; i++) {
        struct pause pause = pauses->items[i];
        if (i + 1 < pauses->count && pauses->items[i + 1].step == pause.step + 1) {
            const struct pause *rest = &pauses->items[++i];
            pause.step = rest->excess_ns > pause.excess_ns ? rest->step : pause.step;
            pause.excess_ns += rest->excess_ns;
            pause.idle_excess_ns += rest->idle_excess_ns;
        }
        pauses->items[kept++] = pause;
    }
    pauses->count = kept;
}

struct periodic_pauses pauses_find_periodic(const struct rule_context *context) {
    pause_list pauses = pauses_find(context);
    struct periodic_pauses periodic = {0};
    array_keep_if(pause, &pauses, !pause->loads_code && pause->step->main_idle_cause != IDLE_GARBAGE);
    join_split_pauses(&pauses);
    periodic.period = find_period(&pauses, &periodic.list);
    array_free(&pauses);
    if (!periodic.period)
        array_free(&periodic.list);
    array_each(pause, &periodic.list) {
        const struct slow_step *slow = pause_detail(context, pause);
        if (slow && (!periodic.slowest || slow->step.duration_ns > periodic.slowest->step.duration_ns))
            periodic.slowest = slow;
        accumulate(&periodic.lost_ns, pause->excess_ns);
        accumulate(&periodic.idle_ns, MAX(MIN(pause->idle_excess_ns, pause->excess_ns), 0));
    }
    return periodic;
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
