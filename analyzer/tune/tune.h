/* The work of the `zernel optimize` commands that take a JOB. Each has a folder here, and fills in a zeroed report,
 * which borrows from the job. The others are in sizing/report.h, checkpoint/report.h and sweep/runner.h. */
#pragma once

#include "job/job.h"

typedef int optimize_function(struct job *job, struct report *report, struct error *err);

/* With no workload, scan, numa and memory report on this machine. */
optimize_function optimize_scan, optimize_precision, optimize_data_pipeline, optimize_numa, optimize_memory;

struct auto_options {
    const char *path; /* of the wrapper */
    bool replaces, keeps_numerics, verifies;
};

int optimize_auto(struct job *job, const struct auto_options *options, struct report *report, struct error *err);
