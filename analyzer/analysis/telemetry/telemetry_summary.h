/* The state of the GPUs and hosts, and its effect on the work. The statistics cover the whole selection. Figures on
 * work cover only the sampled periods of steady steps, or of the whole span where there are no steps. */
#pragma once

#include <stdbool.h>

#include "analysis/telemetry/sample_stats.h"
#include "model/events.h"

/* A GPU that is capped at its default power limit works as designed, so its state is normal. */
enum gpu_state { GPU_NORMAL, GPU_THROTTLED, GPU_SHARED, GPU_STATE_COUNT };

struct state_summary {
    int64_t samples;
    int64_t compute_ns;    /* the union of the kernels that ran in this state, communication aside */
    struct mean clock_mhz; /* while they ran */
    double slowdown; /* their time divided by that of the same kernels in GPU_NORMAL; NAN if too few ran in both */
};

struct gpu_telemetry {
    const struct process_summary *process;
    int32_t device;
    int64_t numa_node;         /* or UNKNOWN */
    const char *local_cpus;    /* or NULL */
    bool is_remote;            /* the process may run on none of them */
    struct sample_stats stats; /* empty without NVML */

    int64_t span_ns; /* the device's time, which the following are parts of */
    struct state_summary states[GPU_STATE_COUNT];
    int64_t exposed_transfer_ns;     /* copies to and from the host with no kernel beside them */
    int64_t pinned_bytes, pinned_ns; /* of those that are pinned and large enough to show the link's rate */
};

struct host_telemetry {
    const struct process_summary *process;
    const char *allowed_cpus; /* at the last sample; or NULL */
    struct sample_stats stats;

    int64_t span_ns, late_ns; /* a device's time, and its idle time before the host had submitted the next op */
    int64_t starved_ns;       /* the part of that spent without a CPU, if the waits fell evenly over each period */
    int64_t most_starved_ns;  /* the same, if the waits all fell in the idle time */
    int64_t throttled_ns;     /* the part of starved_ns that the quota explains */
    int64_t starved_span_ns;  /* the periods in which starved_ns was a tenth of the time or more */
};

struct telemetry_summary {
    ARRAY(struct gpu_telemetry) gpus;
    ARRAY(struct host_telemetry) hosts;
};

static inline void telemetry_summary_free(struct telemetry_summary *telemetry) {
    array_free_each(gpu, &telemetry->gpus, array_free(&gpu->stats.series));
    array_free_each(host, &telemetry->hosts, array_free(&host->stats.series));
}
