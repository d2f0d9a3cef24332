/* Relates the host's samples to the GPUs' idle time. A wait for a CPU costs time only on a thread that launches, and
 * only while a GPU has nothing to do. A zeroed log is empty. */
#pragma once

#include "analysis/telemetry/telemetry_summary.h"
#include "base/idmap.h"

struct host_log {
    struct host_telemetry totals;
    uint32_t allowed_cpus;

    /* These cover the time since the last sample. */
    struct idmap launchers; /* the set of threads that launched */
    uint32_t last_launcher;
    int64_t threads_end_ns; /* of the period that the next two are for */
    double running, waiting;
};

void host_log_launcher(struct host_log *log, uint32_t thread);
void host_log_thread(struct host_log *log, const struct telemetry_sample *sample);

/* `span_ns` and `late_ns` are as in struct host_telemetry, for the busiest device since the last sample. */
void host_log_sample(struct host_log *log, struct telemetry_sample sample, int64_t span_ns, int64_t late_ns);
