/* How busy each GPU was, second by second: from NVML's samples, or for a trace with none, from its ops and memory. */
#pragma once

#include "analysis/analysis.h"

/* No more are kept of one GPU: a little over a day. */
enum { MAX_SECONDS = 100000 };

/* A mean's weight is the time that is known of. */
struct second {
    struct mean utilization, used_bytes, power_w;
};

struct gpu_seconds {
    const struct process_summary *process; /* NULL if it is read live */
    int64_t device;
    const char *name;
    bool is_sampled;
    int64_t start_ns, end_ns;
    ARRAY(struct second) seconds;
};

typedef ARRAY(struct gpu_seconds) gpu_seconds_list;

/* Set the first field, and zero the rest. */
struct seconds {
    size_t limit; /* at most MAX_SECONDS */
    gpu_seconds_list gpus;
    bool is_cut; /* there was more than the limit */
};

/* An optional analysis, whose result is a struct seconds. */
extern const struct analysis seconds_analysis;

/* Puts the GPUs in order of rank, once the run has been analysed. */
void seconds_sort(struct seconds *seconds);

void seconds_free(struct seconds *seconds);
