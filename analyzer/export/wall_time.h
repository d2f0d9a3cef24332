/* Sums a run's stack samples by stack, thread name and state, for a profile of wall time. Its memory grows with the
 * number of those, and not with the length of the run. */
#pragma once

#include "analysis/analysis.h"

struct wall_time {
    uint32_t frame;  /* in the run's flame graph */
    uint32_t thread; /* its name, in the flame graph's strings */
    uint32_t child, state;
    int64_t rank, ns;
};

typedef ARRAY(struct wall_time) wall_time_list;

/* Returns the analysis that adds to the list. The run must keep a flame graph. */
struct optional_analysis wall_time_analysis(wall_time_list *list);
