/* The one step that figures are given for: the mean of one device's steps of one kind. Where a device has no steps, its
 * whole span takes the step's place. A mean step borrows from its summary. */
#pragma once

#include "analysis/summary.h"

struct mean_step {
    const struct process_summary *process;
    const struct device_timeline *timeline; /* NULL if the process has neither ops nor steps */
    const struct step_group *group;         /* NULL if this is the whole span */
    int64_t ns;                             /* 0 if the process has no events */
    struct time_breakdown breakdown;        /* its categories sum to `ns`, or are all 0 without device times */
    int64_t noise_ns;                       /* a smaller change would be lost in the variation between steps */
    bool is_outside_steps;                  /* see mean_step_outside */
};

/* A rank that waits for another does so inside a collective, so the rest of its step is its own doing. */
static inline int64_t mean_step_own_ns(const struct mean_step *step) {
    return step->ns - step->breakdown.category_ns[BUSY_COMMUNICATION];
}

/* Returns the step's time by op and by site, which may be empty. */
const struct time_parts *mean_step_parts(const struct mean_step *step);

/* Returns the mean of a group of the process's main timeline, or its span if the group is NULL. */
struct mean_step mean_step_of(const struct process_summary *process, const struct step_group *group);

/* Returns what takes a step's place for work outside those of its kind, as in evaluation or between requests. Its
 * length is all the time after warm-up, its parts are only those outside the steps, and it has no breakdown. */
static inline struct mean_step mean_step_outside(const struct mean_step *step) {
    return (struct mean_step){step->process, step->timeline, .ns = step->timeline->after_warm_up_ns,
                              .is_outside_steps = true};
}

/* Returns the main kind of step of the process. */
struct mean_step mean_step_of_process(const struct process_summary *process);

/* Returns the main kind of step of the run's reference rank. The summary must be sorted and have a process. */
struct mean_step mean_step_of_run(const struct summary *summary);
