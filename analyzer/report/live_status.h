/* The live view: a report that fits a screen, on one look at a growing trace. */
#pragma once

#include "live/follow.h"
#include "report/report.h"

/* Fills in a zeroed report. */
void report_live_status(struct report *report, const struct live_status *status);
