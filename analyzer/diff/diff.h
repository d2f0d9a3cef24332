/* Compares two runs, A and B: how the step time changed, whether that is more than noise, and what it is made of.
 * A diff borrows from its summaries, and must be freed first. */
#pragma once

#include "analysis/summary.h"
#include "diff/noise.h"

enum side { SIDE_A, SIDE_B, SIDE_COUNT };

enum verdict { VERDICT_UNKNOWN, VERDICT_UNCHANGED, VERDICT_FASTER, VERDICT_SLOWER };

/* The steady steps of one kind; or the whole window, as one step, where either side has none. */
struct step_change {
    enum step_kind kinds[SIDE_COUNT]; /* they differ only if the sides have no kind in common */
    int64_t steps[SIDE_COUNT];        /* measured, over all of the side's runs */
    double weight;                    /* this kind's share of the time in steps, on the side where that is larger */
    struct change by[STATISTIC_COUNT];
    enum verdict verdict;
};

/* Something that takes time: one GPU's mean in one step, or its total in the window. */
struct diff_part {
    const char *name; /* in full */
    union {
        enum time_category category;
        const struct kernel_summary *kernel;
    };
    const struct site *sites[SIDE_COUNT]; /* of a line; NULL on a side that lacks it */
    int64_t ns[SIDE_COUNT], idle_ns[SIDE_COUNT];
    double ops[SIDE_COUNT];
};

typedef ARRAY(struct diff_part) part_list;

/* Set the first two fields, and zero the rest. */
struct diff {
    ARRAY(const struct summary *) runs[SIDE_COUNT]; /* each side's run, then its reruns, which only add to the times */
    double run_noise;

    bool by_step;
    ARRAY(struct step_change) changes; /* the weightiest first; empty if a side has no time to compare */

    /* Largest change first, and empty unless both sides have device times. The uses are those of the first of the
     * changes, and add up to it. The rest are over the steady steps of all kinds. */
    part_list uses, categories, kernels, lines;
    double ops[SIDE_COUNT]; /* in the step that the uses are of */
};

void diff_compare(struct diff *diff);
void diff_free(struct diff *diff);

/* The weightiest change that is slower beyond the noise, and by more than this share; or NULL. */
const struct step_change *diff_regression(const struct diff *diff, double limit);

/* For diff_compare. */
void diff_explain(struct diff *diff);

static inline const struct summary *diff_run(const struct diff *diff, enum side side) {
    return diff->runs[side].items[0];
}

static inline int64_t part_change_ns(const struct diff_part *part) {
    return part->ns[SIDE_B] - part->ns[SIDE_A];
}

/* The timeline's steps of this kind that are not warm-up, or NULL. */
const struct step_group *timeline_steady_group(const struct device_timeline *timeline, enum step_kind kind);
