/* Builds the report of `zernel watch`, which fits a screen and covers the latest part of a growing trace. */
#pragma once

#include "live/follow.h"
#include "report/report.h"

/* Fills in a zeroed report. */
void report_live_status(struct report *report, const struct live_status *status);
