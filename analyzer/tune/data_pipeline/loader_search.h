/* Runs of one job under several DataLoader settings, and which of them is best. */
#pragma once

#include "diff/diff.h"
#include "tune/data_pipeline/loader_trial.h"

enum { MAX_TRIALS = 6 };

/* The first trial is the job as it is. */
struct loader_search {
    struct loader_trial trials[MAX_TRIALS];
    size_t count;
};

/* Runs the job as it is, then with several counts of workers, and then with variations on the best of those. */
int loader_search_run(struct loader_search *search, struct job *job, struct error *err);

/* Returns the change in step time between two trials. The verdict is unknown if one failed or has too few steps. */
struct step_change trial_change(const struct loader_trial *from, const struct loader_trial *to);

/* Returns the earliest trial that is faster than the first beyond the noise and slower than none; or NULL. */
const struct loader_trial *loader_search_winner(const struct loader_search *search);
