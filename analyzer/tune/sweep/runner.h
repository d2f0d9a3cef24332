/* Carries out a sweep: one run after another, with its memory shown live and the report saved as each ends. */
#pragma once

#include "job/launch.h"
#include "render/output.h"
#include "tune/sweep/sweep.h"

struct swept_command {
    struct workload workload; /* with its {names} still in it */
    struct launch_options launch;
    size_t first_series, end_series;
};

struct sweep_runner {
    struct sweep sweep;
    ARRAY(struct swept_command) commands;
    struct output saved; /* a file that each run's results replace; with no path, a new one */
    bool has_saved;
};

/* sweep.md, or the first of sweep-2.md and so on that does not exist: an earlier sweep may have taken hours. */
const char *sweep_runner_unused_name(struct sweep_runner *runner);

/* Returns early after Ctrl-C. Fails if no run tells anything about the job's speed or memory, or saving fails. */
int sweep_runner_run(struct sweep_runner *runner, struct error *err);
void sweep_runner_free(struct sweep_runner *runner);
