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

/* The change in step time from one trial to another. Its verdict is unknown if either failed or has too few steps. */
struct step_change trial_change(const struct loader_trial *from, const struct loader_trial *to);

/* The earliest trial that is faster than the first beyond the noise, and that no other beats; or NULL. */
const struct loader_trial *loader_search_winner(const struct loader_search *search);
