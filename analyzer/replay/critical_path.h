/* The chain of host work, ops and delays that sets the length of a replayed step. */
#pragma once

#include "analysis/advice_summary.h"
#include "replay/schedule.h"

/* Adds the parts of the mean counted step, longest first, to an empty path. Their names belong to the summary. */
void critical_path_find(critical_path *path, const struct schedule *replayed);
