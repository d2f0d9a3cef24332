/* Reads the CPU quota that limits this process, under either version of cgroups. Not thread-safe. */
#ifndef ZERNEL_SOURCES_CGROUP_H
#define ZERNEL_SOURCES_CGROUP_H

#include "../format/trace_tables.h"

/* The counters are totals, and can be compared only with those of the same level. */
struct cgroup_reading {
    int level; /* how far above the process's own cgroup the quota is set */
    trace_reading quota_millicpus, periods, throttled_periods, throttled_ns;
};

/* Finds the process's cgroup, for the readings that follow. */
void cgroup_locate(void);

struct cgroup_reading cgroup_read(void);

#endif
