/* Relates one device's work to its samples. Ops are tallied until the next sample says what state they ran in. A zeroed
 * log is empty. */
#pragma once

#include "analysis/telemetry/telemetry_summary.h"

/* Kernels are compared by name and grid, hashed to a slot. Only the first kernel in each slot is tracked. */
enum { KERNEL_SLOT_BITS = 10, KERNEL_SLOTS = 1 << KERNEL_SLOT_BITS };

struct kernel_tally {
    int64_t count, total_ns;
};

struct gpu_log {
    struct gpu_telemetry totals;
    int64_t end_ns, compute_end_ns, copy_end_ns;
    int64_t late_ns, span_ns; /* as in struct host_telemetry; each host sample resets them */

    /* These cover the time since the device's last sample. */
    int64_t first_start_ns, compute_ns;
    struct recent_kernel {
        uint64_t identity;
        struct kernel_tally tally;
    } recent[KERNEL_SLOTS];
    uint16_t touched[KERNEL_SLOTS];
    size_t touched_count;

    struct kernel_tally kernels[KERNEL_SLOTS][GPU_STATE_COUNT];
};

/* Takes every op that has times, and counts the steady ones. */
void gpu_log_op(struct gpu_log *log, const struct op *op, bool is_steady, bool communicates);

void gpu_log_sample(struct gpu_log *log, const struct telemetry_sample *sample);

/* Completes the totals. */
void gpu_log_finish(struct gpu_log *log);
