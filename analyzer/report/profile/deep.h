/* Declares what `zernel profile deep` adds to the sections on occupancy and the roofline, which every report has. */
#pragma once

#include "report/sections.h"

/* Two cells with the GPU's name: one for JSON, and one that people see only if the run has several models of GPU. */
#define GPU_CELLS(summary, gpu) TEXT((gpu)->name), TEXT((summary)->efficiency.gpus.count > 1 ? (gpu)->name : NULL)

/* Adds a sentence if there is no occupancy to show. */
void headline_occupancy(struct report *report, const struct summary *summary);

/* Adds sentences on how much of the kernels' time has known FLOPs and bytes, and on what bounds it. */
void headline_roofline(struct report *report, const struct summary *summary);

/* Lists the `count` kernels with the most time in work that is unknown, and returns a regular expression that matches
 * their functions' names whole; or NULL if there are none. Collectives are left out, as they cannot be replayed alone.
 */
const char *report_unknown_work(struct report *report, const struct summary *summary, size_t count);
