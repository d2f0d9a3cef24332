/* Compares the timelines of a run to find outliers. Timelines that run much the same kernels share a role, such as a
 * pipeline stage, and are compared only with each other. This takes O(n log n) time in the timelines. */
#pragma once

#include "analysis/summary.h"

/* All but memory are for the mean step of the main kind, or for the whole span if a timeline of the role has none. */
enum measure { MEASURE_TIME, MEASURE_COMPUTE, MEASURE_IDLE, MEASURE_COMM, MEASURE_OPS, MEASURE_MEMORY, MEASURE_COUNT };

struct peer {
    const struct device_timeline *timeline;
    size_t role;                   /* an index into the roles */
    int64_t values[MEASURE_COUNT]; /* or UNKNOWN */
    uint32_t outlier_measures;     /* a bit for each measure in which it is an outlier */
    double deviation;              /* its largest distance from the median in those, as a share; 0 if none */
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
    ARRAY(struct peer) list;       /* outliers first, by deviation; then in order of rank */
    ARRAY(struct peer_role) roles; /* in order of their lowest rank */
};

/* The summary must be sorted, and outlive the result. */
struct peers peers_compare(const struct summary *summary);

void peers_free(struct peers *peers);
