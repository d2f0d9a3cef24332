/* How far each process had got, against its peers, when the recordings ended: which collectives it had called that they
 * had not, and the reverse. It needs only the host's records, and no clocks. */
#pragma once

#include "analysis/ranks/matching.h"

struct rank_progress {
    bool is_ahead; /* it has called a collective that a peer has not, and that has not finished */

    const struct comm_group *behind_in; /* the group in which it has not called one that a peer has; or NULL */
    int64_t issued, expected;           /* its last sequence in that group, and the furthest peer's */
    int64_t finished;                   /* the last that any member finished; over `issued` if this record is short */
    int64_t unseen_ns;                  /* its recording ends at least this long before that peer's */

    const struct arrival *own, *usual; /* its and the majority's call in the first collective that differs; or NULL */
    const struct process_summary *usual_process;

    bool is_cause; /* the others are waiting for it */
};

struct run_progress {
    ARRAY(struct rank_progress) list; /* in the order of the processes */
    bool calls_differ;                /* the ranks called different collectives at the same sequence */
};

/* The caller frees the list. */
struct run_progress run_progress_find(const struct matching *matching, const struct summary *summary);

/* Returns the first collective that a peer waits in and this process did not call, or NULL. Sets who called it. */
const struct arrival *rank_progress_missed(const struct rank_progress *progress, const struct process_summary **caller);
