/* The JOB of a `profile` or `optimize` command, and everything that is learned about it. The job owns its runs' results
 * and its environment, so a report may borrow from them until job_free. */
#pragma once

#include "job/environment.h"
#include "job/launch.h"

struct job {
    struct workload workload;
    struct launch_options launch; /* a command may add to these before the job runs */
    bool has_steps;               /* --steps was given */

    struct launch_result result; /* of the run that job_analyze made */
    ARRAY(struct run_result *) runs;
    struct environment environment;
    struct arena arena;
};

/* Runs the job once if it is a script or a command, and analyses its whole trace. `options` may be NULL. Returns NULL
 * after a failure. */
struct run_result *job_analyze(struct job *job, const struct run_options *options, struct error *err);

/* Does the same, but also accepts a job that failed because it ran out of GPU memory. */
struct run_result *job_analyze_allowing_oom(struct job *job, const struct run_options *options, struct error *err);

/* Analyses the same traces once more without running anything, as for another selection. */
struct run_result *job_analyze_again(struct job *job, const struct run_options *options, struct error *err);

/* Returns a zeroed result that the job owns. */
struct run_result *job_new_run(struct job *job);

/* Reads the environment from the run, or from this machine if that is NULL. Call it once. */
struct environment *job_environment(struct job *job, const struct run_result *run);

void job_free(struct job *job);
