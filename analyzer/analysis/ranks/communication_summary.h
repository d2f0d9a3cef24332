/* The results of comparing the ranks' collectives. */
#pragma once

#include "analysis/ranks/rank_record.h"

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

/* How far a process's clock is ahead of the lowest rank's that it shares collectives with, directly or not. */
struct clock_summary {
    int64_t offset_ns, error_ns; /* or UNKNOWN */
};

/* The ranks of a hung job that are in the same state. Text that is not known is NULL. */
struct stall_summary {
    const char *ranks, *state;
    int64_t count, stalled_ns;
    bool is_cause;
    struct stalled_operation {
        const char *name, *stack;
        const struct site *site;
    } last_finished, first_unfinished, blocked_in;
};

struct communication_summary {
    int64_t matched, matched_by_order;
    bool has_order_mismatch;              /* some collectives were matched by order, and their times did not agree */
    bool spans_few_steps;                 /* the records filled up within three steps */
    ARRAY(struct size_summary) sizes;     /* longest first */
    ARRAY(struct waiter_summary) waiters; /* those that keep the others waiting first */
    ARRAY(struct stall_summary) stalls;   /* the causes first; empty unless the job hangs */
};
