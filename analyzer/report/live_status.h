/* The live view: a report that fits a screen, on one look at a growing trace. */
#pragma once

#include "report/report.h"
#include "live/follow.h"

/* Fills in a zeroed report. */
void report_glance(struct report *report, const struct glance *glance);
