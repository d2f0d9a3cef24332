/* How the `profile` and `optimize` commands take a JOB. cli/profile_cuda.c is a whole example.
 *
 *     TRACE...                    read as `zernel analyze` would
 *     SCRIPT.py [ARGUMENT]...     run by Python
 *     -- COMMAND [ARGUMENT]...    run as it is
 *
 * The command's own options may follow a script too, if they are spelt in full and have not been given already. All
 * else there is the script's, and so is everything after a `--`. The user is told which were taken. One that the
 * script's text holds too is refused, unless a `--` follows. */
#pragma once

#include "cli/selection_options.h"
#include "job/launch.h"
#include "render/output.h"

/* Start from JOB_DEFAULTS, and end with job_free. */
struct job {
    struct workload workload;
    struct launch_options launch; /* a command may add to it: environment, hook, watch, is_quiet */
    struct launch_result result;  /* by job_analyze */
    bool has_steps;               /* --steps was given */
    struct arena arena;
};

#define JOB_DEFAULTS(step_count)                                                \
    {                                                                           \
        .launch = {.steps = (step_count), .timeout_ns = INT64_C(300000000000) } \
    }

option_parser option_steps;  /* struct job: a count, or "all" */
option_parser option_warmup; /* struct launch_options */

/* Rows for a command whose request has a `struct job job`, and whose FIELD gives a field's offset. The
 * argument is the default of --steps, as text. */
// clang-format off
#define JOB_OPTIONS(default_steps) \
    {.help = "Finding the steps"}, \
    {"step-range", "NAME", "the ranges that mark steps; NAME may be a glob", option_text, FIELD(job.launch.step_options.range)}, \
    {.help = "Running a script or a command"}, \
    {"steps", "N|all", "stop it after N steady steps, or let it finish\n(default " default_steps ")", option_steps, FIELD(job)}, \
    {"warmup", "N", "pass over N steps first (default: those that\nare seen to warm up)", option_warmup, FIELD(job.launch)}, \
    {"timeout", "TIME", "give up if no step comes for this long\n(default 5m)", option_duration, FIELD(job.launch.timeout_ns)}, \
    {"python", "PROGRAM", "what runs a script (default: python)", option_text, FIELD(job.workload.python)}, \
    {"save", "DIR", "keep the trace, in a new folder in DIR", option_text, FIELD(job.launch.save)}
// clang-format on

/* A paragraph for --help. */
#define JOB_HELP                                                                      \
    "A JOB is a trace, a Python script with its arguments, or `-- COMMAND...`. Put\n" \
    "`--` after a script to give it options that this command has too."

/* Instead of options_parse. `job` lies within `request`. With no JOB the workload's kind is WORKLOAD_NONE; and any
 * operands but a script are taken for traces unchecked, so a command may read them otherwise. */
int job_options_parse(const struct option_table *table, void *request, struct job *job, int argc, char **argv,
                      struct error *err);

/* The usual way from a JOB to a summary. It runs a script or command once, as job_run and launch_result_check do, and
 * then analyses all of its trace, or the traces that were given. `options` may be NULL. The caller frees the summary.
 */
int job_analyze(struct job *job, const struct run_options *options, struct summary *summary, struct error *err);

/* The same, but a job that died for want of GPU memory is analysed too: for the commands that can help with that. */
int job_analyze_allowing_oom(struct job *job, const struct run_options *options, struct summary *summary,
                             struct error *err);

/* Analyses the same traces once more, as with a selection or a visitor. */
int job_analyze_again(const struct job *job, const struct run_options *options, struct summary *summary,
                      struct error *err);

/* launch_run, with Ctrl-C stopping the job rather than this program: for commands that run a job several times. They
 * call launch_announce first, and start no more runs after one has JOB_INTERRUPTED. */
int job_run(const struct workload *workload, const struct launch_options *launch, struct launch_result *result,
            struct error *err);

void job_free(struct job *job);
