/* How the `profile` and `optimize` commands take a JOB.
 *
 *     TRACE...                    read as `zernel analyze` would
 *     SCRIPT.py [ARGUMENT]...     run by Python
 *     -- COMMAND [ARGUMENT]...    run as it is
 *
 * The command's own options may follow a script too, if they are spelt in full and have not been given already. All
 * else there is the script's, and so is everything after a `--`. The user is told which were taken. An option that
 * also appears in the script's source is refused, unless a `--` follows. */
#pragma once

#include "cli/selection_options.h"

option_parser option_steps;  /* struct job: a count, or "all" */
option_parser option_warmup; /* struct launch_options */

/* The argument is the command's `launch.steps`, as text. */
// clang-format off
#define JOB_OPTIONS(default_steps) \
    {.help = "Finding the steps"}, \
    {"step-range", "NAME", "the ranges that mark steps; NAME may be a glob", option_text, REQUEST(job.launch.step_options.range)}, \
    {.help = "Running a script or a command"}, \
    {"steps", "N|all", "stop it after N steady steps, or let it finish\n(default " default_steps ")", option_steps, REQUEST(job)}, \
    {"warmup", "N", "pass over N steps first (default: those that\nare seen to warm up)", option_warmup, REQUEST(job.launch)}, \
    {"timeout", "TIME", "give up if no step comes for this long\n(default 5m)", option_duration, REQUEST(job.launch.timeout_ns)}, \
    {"python", "PROGRAM", "what runs a script (default: python)", option_text, REQUEST(job.workload.python)}, \
    {"save", "DIR", "keep the trace, in a new folder in DIR", option_text, REQUEST(job.launch.save)}
// clang-format on

/* A paragraph for --help. */
#define JOB_HELP                                                                      \
    "A JOB is a trace, a Python script with its arguments, or `-- COMMAND...`. Put\n" \
    "`--` after a script to give it options that this command has too."

/* Replaces options_parse, and sets request->job.workload. With no JOB, its kind is WORKLOAD_NONE. Operands other than a
 * script are taken for traces without a check, so a command may read them in another way. */
int job_options_parse(const struct command *command, struct request *request, int argc, char **argv, struct error *err);
