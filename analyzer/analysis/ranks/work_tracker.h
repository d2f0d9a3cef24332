/* Tracks how far a process's work had got when its recording ended. CUPTI holds back finished kernels along with an
 * unfinished one, so a sync that returned also counts as proof that work ended. A zeroed tracker is empty. */
#pragma once

#include "analysis/analysis.h"

enum { RECENT_SUBMISSIONS = 2048 }; /* more than a device's queue holds */

struct submitted {
    int64_t time_ns;
    uint32_t name, stack; /* the name is its kernel's, or else the call's */
};

struct work_tracker {
    struct submitted recent[RECENT_SUBMISSIONS]; /* a ring */
    size_t count;
    struct submitted finished; /* the latest that is known to have ended */
    int64_t awaited_ns;        /* the host has waited for all that it submitted before this */
    int64_t active_ns;         /* when work was last submitted, finished or waited for */
};

void tracker_add_call(struct work_tracker *tracker, const struct call *call);
void tracker_add_op(struct work_tracker *tracker, const struct op *op);

/* The submission after `finished`, or NULL. */
const struct submitted *tracker_first_unfinished(const struct work_tracker *tracker);
