/* Counts the shim's losses and costs in this recording. Any thread adds to them, and the writer copies them into each
 * status row. */
#ifndef ZERNEL_RECORD_HEALTH_H
#define ZERNEL_RECORD_HEALTH_H

#include "common.h"

/* The fields are those of struct trace_status. */
struct health {
    _Atomic int64_t cupti_offset_ns;
    _Atomic uint64_t dropped_rows;
    _Atomic uint64_t dropped_by_cupti;
    _Atomic uint64_t skipped_stacks;
    _Atomic uint64_t lost_names;
    _Atomic uint64_t threads_cpu_ns;
    _Atomic uint64_t unwinding_ns;
    _Atomic uint64_t hooks_ns;
    _Atomic uint64_t samples;
    _Atomic uint64_t torn_samples;
    _Atomic uint64_t sampler_cpu_ns;
};

extern struct health health;

void health_reset(void);

#endif
