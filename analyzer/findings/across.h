/* What only a comparison of ranks can tell: who waits for whom, how fast data moves, how the clocks differ, and the
 * findings `straggler` and `hang`. It reads each process's `record`, rank, world size, pid, path, host and program,
 * and nothing else, so traces and digests give the same. Time and memory are linear in the number of ranks. */
#pragma once

#include "analysis/summary.h"

/* Once, on a sorted summary, after `advise`. Fills in `summary->communication`, and adds to the findings in order. */
void advise_across_ranks(struct summary *summary);
