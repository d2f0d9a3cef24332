/* The report of `zernel optimize numa`. With no job the summary is empty. */
#pragma once

#include "job/environment.h"
#include "report/report.h"

void numa_report(struct report *report, const struct environment *environment, const struct summary *summary);
