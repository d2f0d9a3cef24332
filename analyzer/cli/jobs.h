/* What the commands that steer running jobs share. */
#pragma once

#include "job/control.h"
#include "render/output.h"
#include "run/run.h"

/* A row for a command whose request has `wants_all`, and whose FIELD gives a field's offset. */
#define ALL_OPTION \
    { "all", NULL, "every process that `zernel ps` shows using CUDA", option_flag, FIELD(wants_all), 'a' }

/* Adds the processes whose pids are given. */
int targets_add_named(target_list *targets, char **pids, int count, struct error *err);

/* Adds those, or else all that there are, and asks for their status. Fails unless each one answers. */
int targets_choose(target_list *targets, char **pids, int count, bool wants_all, struct error *err);

bool target_is_recording(const struct target *target);
bool target_is_dormant(const struct target *target);

/* Fails if a job could not be asked, or refused and so is not in the state wanted. */
int targets_check_state(const target_list *targets, bool (*is_as_wanted)(const struct target *target),
                        struct error *err);

/* Has the jobs write out what they have done so far. `wanted` is as for targets_send. */
void targets_flush(target_list *targets, bool (*wanted)(const struct target *target));

/* Writes a table of the jobs, under a sentence unless that is NULL. */
int targets_write_table(target_list *targets, const char *sentence, const struct output *output, struct error *err);

/* On standard error, and in full, so that the paths can be copied. */
void targets_name_traces(target_list *targets);

/* Finds the jobs' recordings and binaries, as of their last replies. */
int targets_open_files(target_list *targets, struct run_options *options, struct error *err);

/* Writes the report on those recordings, or, if `recent` is not empty, on what they hold of that time,
 * by the wall clock. */
int targets_write_report(target_list *targets, struct interval recent, struct run_options *options,
                         const struct output *output, struct error *err);
