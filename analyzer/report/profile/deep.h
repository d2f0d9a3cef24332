/* The parts of `zernel profile deep`. Occupancy and the roofline are sections of every report; the rest go beside them.
 */
#pragma once

#include "report/sections.h"

/* For JSON, and then for people where the run has several models of GPU. */
#define GPU_CELLS(summary, gpu) TEXT((gpu)->name), TEXT((summary)->efficiency.gpus.count > 1 ? (gpu)->name : NULL)

/* A sentence, if there is no occupancy to show. */
void say_occupancy(struct report *report, const struct summary *summary);

/* Sentences on how much of the kernels' time has known work, and on what bounds it. */
void say_roofline(struct report *report, const struct summary *summary);

/* Lists the `count` kernels with the most time in work that is unknown, and returns a regular expression that matches
 * their functions' names whole; or NULL if there are none. Collectives are left out, as they cannot be replayed alone.
 */
const char *report_unknown_work(struct report *report, const struct summary *summary, size_t count);
