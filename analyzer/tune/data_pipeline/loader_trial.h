/* One traced run of a job with its DataLoaders watched, for the commands that compare such runs. Workers prefetch while
 * the model starts, which makes the first steps too fast. So the job runs on until those batches are used up. */
#pragma once

#include "job/job.h"
#include "tune/data_pipeline/loader_stats.h"

/* The job owns all that a trial points to. */
struct loader_trial {
    struct loader_settings settings; /* those that were tried, or else the job's own */
    const struct run_result *run;    /* of the steps that count; NULL if the run failed */
    const char *failure;
    struct loader_stats stats;
    struct precision_choices choices;
    const char *workers_stop, *tf32_stop, *autocast_stop; /* why that fix of the wrapper's stopped itself, or NULL */
    bool has_optimizer, was_interrupted;
};

/* Runs the workload with the job's options, and quietly if there are settings to try. Fills in the trial either way.
 * An interruption is a failure, and so is a DataLoader that does not take the settings. */
int loader_trial_run(struct loader_trial *trial, struct job *job, const struct workload *workload,
                     const struct loader_settings *settings, struct error *err);
