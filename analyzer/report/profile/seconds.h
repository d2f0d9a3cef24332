/* Builds the report of `zernel profile timeline`. */
#pragma once

#include "analysis/telemetry/seconds.h"
#include "report/report.h"

/* Fills in a zeroed report. The summary is NULL if the GPUs were read live. People get a bar for each second too,
 * unless they have been shown those already. */
void report_seconds(struct report *report, const gpu_seconds_list *gpus, const struct summary *summary, bool has_bars);

/* Draws the utilisation in 20 columns. Returns NULL if it is unknown. */
const char *second_bar(struct arena *arena, const struct second *second);
