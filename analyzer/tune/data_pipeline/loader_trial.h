/* One traced run of a job with its DataLoaders watched, for the commands that compare such runs. Workers load ahead
 * while the model starts, which flatters the first steps, so the job runs on until that stock is gone. */
#pragma once

#include "cli/job_options.h"
#include "tune/data_pipeline/loader_stats.h"

struct loader_trial {
    struct summary summary; /* of the steps that count */
    struct loader_stats stats;
    struct precision_choices choices;
    const char *workers_stop, *tf32_stop, *autocast_stop; /* why that fix of the wrapper's stopped itself, or NULL */
    bool has_optimizer, was_interrupted;
    struct arena arena;
};

/* Runs `workload` as the request says, or quietly with these settings. Fills in a zeroed trial, which the caller
 * frees either way. An interruption is a failure, and so is a DataLoader that does not work with the settings. */
int loader_trial_run(struct loader_trial *trial, const struct job *job, const struct workload *workload,
                     const struct loader_settings *settings, struct error *err);

void loader_trial_free(struct loader_trial *trial);
