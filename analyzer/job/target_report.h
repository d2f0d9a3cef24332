/* Reports on running processes: a list of them, or an analysis of what they have recorded. */
#pragma once

#include "job/target.h"
#include "report/report.h"
#include "run/run.h"

/* Adds the table of `zernel ps`. */
void report_targets(struct report *report, target_list *targets);

/* Prints where each trace is, on standard error and in full, so that the paths can be copied. */
void targets_print_traces(target_list *targets);

/* Opens the targets' recordings and finds their binaries, as of their last replies. */
int targets_open_files(target_list *targets, struct run_options *options, struct error *err);

/* Analyses those recordings and builds the report. If `recent` is not empty, it covers only that wall-clock time. */
int targets_analyze(target_list *targets, struct interval recent, struct run_options *options, struct run_result *run,
                    struct report *report, struct error *err);
