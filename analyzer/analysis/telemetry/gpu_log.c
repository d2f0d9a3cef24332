#include "analysis/telemetry/gpu_log.h"

#include "base/numbers.h"

enum {
    MIN_RATED_BYTES = 1 << 20, /* a smaller copy's time is mostly latency */
    MIN_NORMAL_RUNS = 3,
};

/* The kernels that also ran in the normal state must have this share of the time of all that have a slot. */
static const double MIN_COMPARED_SHARE = 0.25;

static void tally_kernel(struct gpu_log *log, const struct op *op) {
    uint64_t blocks = (uint64_t)op->grid[0] * op->grid[1] * op->grid[2];
    uint64_t identity = hash_step((uint64_t)op->name << 40, blocks);
    uint16_t slot = identity >> (64 - KERNEL_SLOT_BITS);
    struct recent_kernel *kernel = &log->recent[slot];
    kernel->identity = kernel->identity ?: identity;
    if (!identity || kernel->identity != identity)
        return;
    if (!kernel->tally.count++)
        log->touched[log->touched_count++] = slot;
    accumulate(&kernel->tally.total_ns, op->end_ns - op->start_ns);
}

static void tally_transfer(struct gpu_log *log, const struct op *op) {
    /* The whole copy counts as exposed here. gpu_log_op subtracts any kernel that starts during it. */
    log->copy_end_ns = MAX(log->copy_end_ns, log->compute_end_ns);
    log->totals.exposed_transfer_ns += op_extend_union(&log->copy_end_ns, op);
    if (op->host_memory == HOST_MEMORY_PINNED && op->bytes >= MIN_RATED_BYTES) {
        accumulate(&log->totals.pinned_bytes, op->bytes);
        accumulate(&log->totals.pinned_ns, op->end_ns - op->start_ns);
    }
}

void gpu_log_op(struct gpu_log *log, const struct op *op, bool is_steady, bool communicates) {
    int64_t idle_from_ns = MAX(log->end_ns, op->unobserved_until_ns) ?: op->start_ns;
    log->end_ns = MAX(log->end_ns, op->end_ns);
    if (!is_steady)
        return;
    int64_t span_ns = MAX(op->end_ns - idle_from_ns, 0);
    log->span_ns += span_ns;
    log->totals.span_ns += span_ns;
    if (op->flags & OP_HAS_CALL)
        log->late_ns += MAX(MIN(op->call.end_ns, op->start_ns) - idle_from_ns, 0);

    if (op->kind == OP_KERNEL && !communicates) {
        int64_t from_ns = MAX(op->start_ns, log->compute_end_ns);
        log->totals.exposed_transfer_ns -= MAX(MIN(op->end_ns, log->copy_end_ns) - from_ns, 0);
        log->first_start_ns = log->first_start_ns ?: op->start_ns;
        log->compute_ns += op_extend_union(&log->compute_end_ns, op);
        tally_kernel(log, op);
    } else if (op_is_host_copy(op)) {
        tally_transfer(log, op);
    }
}

static enum gpu_state state_of(const double *readings) {
    bool has_low_limit = readings[GPU_POWER_LIMIT_W] < readings[GPU_DEFAULT_POWER_LIMIT_W];
    if (readings[GPU_TOO_HOT] > 0 || readings[GPU_BRAKED] > 0 || (readings[GPU_POWER_CAPPED] > 0 && has_low_limit))
        return GPU_THROTTLED;
    return readings[GPU_OTHER_PROCESSES] > 0 ? GPU_SHARED : GPU_NORMAL;
}

void gpu_log_sample(struct gpu_log *log, const struct telemetry_sample *sample) {
    sample_stats_add(&log->totals.stats, sample);
    enum gpu_state state = state_of(sample->readings);
    /* If samples were missed, most of the tallied work ran before this one's period, and is dropped. */
    bool applies = log->first_start_ns >= sample->start_ns - (sample->end_ns - sample->start_ns);
    if (applies && log->compute_ns) {
        struct state_summary *summary = &log->totals.states[state];
        summary->samples++;
        summary->compute_ns += log->compute_ns;
        mean_add(&summary->clock_mhz, sample->readings[GPU_CLOCK_MHZ], log->compute_ns);
    }
    while (log->touched_count) {
        uint16_t slot = log->touched[--log->touched_count];
        struct kernel_tally *recent = &log->recent[slot].tally, *total = &log->kernels[slot][state];
        if (applies) {
            total->count += recent->count;
            accumulate(&total->total_ns, recent->total_ns);
        }
        *recent = (struct kernel_tally){0};
    }
    log->first_start_ns = log->compute_ns = 0;
}

static double slowdown_in(const struct gpu_log *log, enum gpu_state state) {
    double all_ns = 0, compared_ns = 0, if_normal_ns = 0;
    for (size_t slot = 0; slot < KERNEL_SLOTS; slot++) {
        struct kernel_tally slow = log->kernels[slot][state], normal = log->kernels[slot][GPU_NORMAL];
        all_ns += (double)slow.total_ns;
        if (normal.count >= MIN_NORMAL_RUNS) {
            compared_ns += (double)slow.total_ns;
            if_normal_ns += (double)slow.count * (double)normal.total_ns / (double)normal.count;
        }
    }
    return if_normal_ns > 0 && compared_ns >= MIN_COMPARED_SHARE * all_ns ? compared_ns / if_normal_ns : NAN;
}

void gpu_log_finish(struct gpu_log *log) {
    for (enum gpu_state state = 0; state < GPU_STATE_COUNT; state++)
        log->totals.states[state].slowdown = slowdown_in(log, state);
}
