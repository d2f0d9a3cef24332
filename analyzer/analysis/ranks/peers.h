/* Sets the timelines of a run beside each other. Timelines that run much the same kernels have one role, and a timeline
 * is only ever compared with those of its own role. O(n log n) in the timelines. */
#pragma once

#include "analysis/summary.h"

/* All but the last are for the mean step of the main kind; or for the whole span, if a timeline of the role has no
 * steps.
 */
enum measure { MEASURE_TIME, MEASURE_COMPUTE, MEASURE_IDLE, MEASURE_COMM, MEASURE_OPS, MEASURE_MEMORY, MEASURE_COUNT };

struct peer {
    const struct device_timeline *timeline;
    size_t role;                   /* an index */
    int64_t values[MEASURE_COUNT]; /* or UNKNOWN */
    uint32_t outlier_measures;     /* a bit for each measure in which it stands apart from its role */
    double deviation;              /* the most by which one of those does, as a share; 0 if none */
};

/* One measure over the timelines of a role that have it. With none, the values are UNKNOWN and the timelines NULL. */
struct spread {
    int64_t min, median, max;
    const struct device_timeline *least, *most;
};

struct peer_role {
    int64_t timelines;
    bool per_step;
    struct spread spreads[MEASURE_COUNT];
};

struct peers {
    ARRAY(struct peer) list;       /* outliers first, the oddest at the top; then in order of rank */
    ARRAY(struct peer_role) roles; /* in order of their lowest rank */
};

/* The summary must be sorted, and outlive the result. */
struct peers peers_compare(const struct summary *summary);

void peers_free(struct peers *peers);
