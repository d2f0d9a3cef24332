/* An environment as tables: `gpus`, `environment`, `variables` and `numa_nodes`. */
#pragma once

#include "job/environment.h"
#include "report/report.h"

/* The summary is that of the environment's trace, or NULL. The report borrows from both. */
void report_environment(struct report *report, const struct environment *environment, const struct summary *summary);
