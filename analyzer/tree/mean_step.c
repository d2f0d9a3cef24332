#include "tree/mean_step.h"

#include <math.h>

#include "base/median.h"

/* A process with under this share of the busiest one's compute time is a helper, and is never the reference. */
static const double MIN_WORK_SHARE = 0.1;

/* A rank whose step is at least this share of the longest keeps pace with the slowest. */
static const double MIN_LIKE_STEP = 0.9;

/* Returns the median distance from the median step or, with many steps, the 95% interval of the median itself. */
static int64_t measure_noise(const struct device_timeline *timeline, const struct step_group *group) {
    static const double INTERVAL = 3.6; /* in median distances over the root of the count, if steps are normal */
    ARRAY(int64_t) durations = {0};
    array_each(step, &timeline->steps) {
        if (step->kind == group->kind && step->warm_up == group->warm_up)
            array_push(&durations, step->duration_ns);
    }
    int64_t distance_ns = median_distance(durations.items, durations.count, MAX(group->p50_ns, 0));
    array_free(&durations);
    return whole_ns((double)distance_ns * MIN(1, INTERVAL / sqrt((double)group->count)));
}

struct mean_step mean_step_of(const struct process_summary *process, const struct step_group *group) {
    struct mean_step step = {process, process->main_timeline, .group = group};
    if (group) {
        step.breakdown = group->device;
        step.ns = step_group_mean_ns(group);
        step.noise_ns = measure_noise(step.timeline, group);
    } else if (step.timeline) {
        step.breakdown = step.timeline->whole;
        step.ns = breakdown_sum(&step.breakdown, ALL_CATEGORIES);
    } else {
        step.ns = process->span_ns;
    }
    step.ns = MAX(step.ns, 0);
    return step;
}

static const struct step_group *main_group_of(const struct process_summary *process) {
    return process->main_timeline ? timeline_main_group(process->main_timeline) : NULL;
}

struct mean_step mean_step_of_process(const struct process_summary *process) {
    return mean_step_of(process, main_group_of(process));
}

static double compute_ns(const struct process_summary *process) {
    return process->main_timeline ? (double)process->main_timeline->whole.category_ns[BUSY_COMPUTE] : -1;
}

static double idle_share(const struct process_summary *process) {
    const struct step_group *group = main_group_of(process);
    double busy =
        process->main_timeline ? breakdown_busy_share(group ? &group->device : &process->main_timeline->whole) : NAN;
    return isnan(busy) ? -1 : 1 - busy;
}

static bool runs_main_steps(const struct process_summary *process, struct main_steps main) {
    const struct step_group *group = main_group_of(process);
    return !main.count || (group && group->kind == main.kind && group->warm_up == main.warm_up);
}

static double step_ns_of(const struct process_summary *process) {
    return main_group_of(process) ? (double)step_group_mean_ns(main_group_of(process)) : 0;
}

/* The reference rank is the one that holds the job back. Where ranks do not wait for each other, that is the slowest.
 * Where they do, their steps are as long, and it is the idlest: the others wait for it inside their collectives, which
 * counts as busy time. */
struct mean_step mean_step_of_run(const struct summary *summary) {
    double least_ns = -1, longest_ns = 0;
    array_each(process, &summary->processes) {
        least_ns = MAX(least_ns, MIN(compute_ns(*process), MIN_WORK_SHARE * compute_ns(*process)));
    }
    ARRAY(const struct process_summary *) candidates = {0};
    struct step_totals totals = {0};
    array_each(process, &summary->processes) {
        const struct step_group *group = main_group_of(*process);
        if (compute_ns(*process) < least_ns)
            continue;
        array_push(&candidates, *process);
        if (group)
            step_totals_add(&totals, group->kind, group->warm_up, group->count, group->total_ns);
    }
    struct main_steps main = main_steps_choose(&totals);
    array_keep_if(process, &candidates, runs_main_steps(*process, main));
    array_each(process, &candidates) {
        longest_ns = MAX(longest_ns, step_ns_of(*process));
    }
    const struct process_summary *reference = NULL;
    array_each(process, &candidates) {
        if (step_ns_of(*process) >= MIN_LIKE_STEP * longest_ns &&
            (!reference || idle_share(*process) > idle_share(reference)))
            reference = *process;
    }
    array_free(&candidates);
    return mean_step_of_process(reference ?: summary->processes.items[0]);
}
