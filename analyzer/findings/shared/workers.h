/* How many DataLoader workers a job needs, and how many CPUs it has for them. The input-stall rule and the `optimize`
 * commands share this, so that they advise the same count. */
#pragma once

#include "analysis/summary.h"

enum { MAX_WORKERS = 32 };

#define PERSISTENT_WORKERS_ADVICE                                                                                                    \
    "If an epoch starts there, persistent_workers=True would avoid the restart. But such workers miss every change that the script " \
    "makes to the dataset between epochs, as with set_epoch(), and a trace cannot show that there is none. They also "               \
    "draw other random numbers."

/* Twice as many as would just keep up, since batches vary, and at least 4. Loading a step's input takes `load_ns`, and
 * the step now waits `wait_ns` for it. */
int64_t workers_needed(int64_t load_ns, int64_t step_ns, int64_t wait_ns);

/* The smaller of the CPUs in an affinity list and a cgroup's quota. Either may be unknown; NAN if both are. */
double usable_cpus(const char *allowed_cpus, double quota_cpus);

/* NULL if the process has no samples of its host. */
const struct host_telemetry *host_of(const struct summary *summary, const struct process_summary *process);
