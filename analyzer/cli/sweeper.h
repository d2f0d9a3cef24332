/* Carries out a sweep: one run after another, with its memory shown live and the report saved as each ends. */
#pragma once

#include "cli/output.h"
#include "job/launch.h"
#include "tune/sweep/sweep.h"

struct swept_command {
    struct workload workload; /* with its {names} still in it */
    struct launch launch;
    size_t first_series, end_series;
};

struct sweeper {
    struct sweep sweep;
    ARRAY(struct swept_command) commands;
    struct output saved; /* a file that each run's results replace; with no path, a new one */
    bool has_saved;
};

/* sweep.md, or the first of sweep-2.md and so on that does not exist: an earlier sweep may have taken hours. */
const char *sweeper_unused_name(struct sweeper *sweeper);

/* Returns early after Ctrl-C. Fails if no run tells anything about the job's speed or memory, or saving fails. */
int sweeper_run(struct sweeper *sweeper, struct error *err);
void sweeper_free(struct sweeper *sweeper);
