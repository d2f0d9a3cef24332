/* `zernel doctor`: whether jobs can be traced on this machine, and what to do if not. */
#pragma once

#include "job/job.h"
#include "report/report.h"

/* Starts CUDA in this process, and traces a short job with the workload's Python. Returns whether no check failed. */
bool diagnostics_run(struct job *job, struct report *report);

/* Does the work of that short job, one memset, in this process. */
int probe_run(struct error *err);
