#include "tree/mean_step.h"

#include <math.h>

#include "base/median.h"

/* A process with under this share of the busiest one's compute time is a helper, and is never the reference. */
static const double MIN_WORK_SHARE = 0.1;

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

const struct time_parts *mean_step_parts(const struct mean_step *step) {
    static const struct time_parts none;
    if (step->is_outside_steps)
        return &step->timeline->outside_parts;
    return step->group ? &step->group->parts : step->timeline ? &step->timeline->parts : &none;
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

/* The reference rank is the one that holds the job back: of those that run the main kind of step, it has the most time
 * of its own. */
struct mean_step mean_step_of_run(const struct summary *summary) {
    double least_ns = -1;
    array_each(process, &summary->processes) {
        least_ns = MAX(least_ns, MIN(compute_ns(*process), MIN_WORK_SHARE * compute_ns(*process)));
    }
    struct step_totals totals = {0};
    array_each(process, &summary->processes) {
        const struct step_group *group = main_group_of(*process);
        if (group && compute_ns(*process) >= least_ns)
            step_totals_add(&totals, group->kind, group->warm_up, group->count, group->total_ns);
    }
    struct main_steps main = main_steps_choose(&totals);

    struct mean_step reference = {0};
    array_each(process, &summary->processes) {
        struct mean_step own = mean_step_of_process(*process);
        bool runs_main =
            !main.count || (own.group && own.group->kind == main.kind && own.group->warm_up == main.warm_up);
        if (runs_main && compute_ns(*process) >= least_ns &&
            (!reference.process || mean_step_own_ns(&own) > mean_step_own_ns(&reference)))
            reference = own;
    }
    return reference.process ? reference : mean_step_of_process(summary->processes.items[0]);
}
