/* What the ranks' collectives show side by side: who waits for whom, and how fast data moves. It is worked out from
 * each process's struct rank_record alone, so digests give the same result as traces. It borrows from its summary. */
#pragma once

#include "analysis/ranks/matching.h"

/* One size of collective, over all ranks. The matched ones are among each rank's last RECORD_COLLECTIVES. */
struct size_summary {
    struct size_total all;
    int64_t matched, matched_bytes, wait_ns, transfer_ns;
};

/* One device of one process, in the collectives that were matched. */
struct waiter_summary {
    const struct process_summary *process;
    int64_t device; /* or UNKNOWN */
    int64_t matched, last_count;
    int64_t wait_ns, transfer_ns;
    int64_t late_ns; /* how long the others had all been waiting, when it came last */
};

/* The stretch of time over which ranks are compared. A round is a step, or a collective where the records hold too few
 * steps. */
struct rounds {
    bool are_steps;
    int64_t count, mean_ns, noise_ns;
};

struct rank_comparison {
    struct matching matching;
    struct rounds rounds;
    int64_t matched, matched_by_order;
    bool spans_few_steps;                 /* the records filled up within three steps */
    ARRAY(struct size_summary) sizes;     /* longest first */
    ARRAY(struct waiter_summary) waiters; /* those that keep the others waiting first */
};

/* Fills in a zeroed comparison. */
void rank_comparison_make(struct rank_comparison *comparison, const struct summary *summary);
void rank_comparison_free(struct rank_comparison *comparison);
