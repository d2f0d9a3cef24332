/* Groups recordings by the evidence that their processes belong to one job. */
#ifndef ZERNEL_RUNS_GROUPING_H
#define ZERNEL_RUNS_GROUPING_H

#include "runs.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Sets each recording's `group`, `strict_group`, `owner` and `is_launcher`. Returns false if memory ran out. */
bool grouping_find_groups(struct run_member **recordings, size_t count);

#endif
