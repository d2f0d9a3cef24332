/* Carries out a sweep: one run after another, with its memory shown live and the report saved as each ends. */
#pragma once

#include "job/job.h"
#include "render/output.h"
#include "tune/sweep/sweep.h"

/* The options that apply to one command of a sweep. */
struct sweep_command_options {
    const char *name;
    named_text_list lists; /* a name may be followed by "=" and its values */
    bool finds_max;
    size_t max_batch;
};

struct sweep_runner {
    struct sweep sweep;
    ARRAY(struct swept_command) commands;
    struct output saved; /* the file that is written again after each run; with no path, a new sweep.md */
    bool has_saved;
};

/* Adds the job as a command. Fails if its options and its {names} do not agree, or it cannot be run. */
int sweep_runner_add(struct sweep_runner *runner, const struct job *job, const struct sweep_command_options *options,
                     struct error *err);

/* Returns early after Ctrl-C. Fails if no run measures the job's speed or memory, or saving fails. */
int sweep_runner_run(struct sweep_runner *runner, struct error *err);
void sweep_runner_free(struct sweep_runner *runner);
