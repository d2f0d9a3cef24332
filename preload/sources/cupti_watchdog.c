#include "cupti_watchdog.h"

#include "cupti_buffers.h"

enum {
    MAX_UNTIMED_IN_A_ROW = 10000, /* a forced flush leaves some, but no more than were queued */
    MAX_BAD_FLUSHES_IN_A_ROW = 8,
};

/* A flush is costly if it and CUPTI's own thread take this long, and far longer than its records explain. */
static const int64_t COSTLY_FLUSH_NS = 100 * MILLISECOND;
static const int64_t MAX_RECORD_CPU_NS = 20 * MICROSECOND;

static struct flushes {
    uint64_t ops_before, dropped_before;
    int64_t thread_cpu_before_ns;
    int failed, lossy, costly; /* in a row */
} flushes;

static atomic_bool has_fatal_error;

void watchdog_reset(void) {
    flushes = (struct flushes){.ops_before = cupti_buffer_state.ops,
                               .dropped_before = cupti_buffer_state.dropped,
                               .thread_cpu_before_ns = cupti_buffer_state.thread_cpu_ns};
    cupti_buffer_state.untimed_in_a_row = 0;
    has_fatal_error = false;
}

void watchdog_note_fatal_error(void) {
    has_fatal_error = true;
}

static bool keeps_happening(int *in_a_row, bool has_happened) {
    *in_a_row = has_happened ? *in_a_row + 1 : 0;
    return *in_a_row >= MAX_BAD_FLUSHES_IN_A_ROW;
}

const char *watchdog_check_flush(bool flush_succeeded, int64_t flush_cpu_ns) {
    int64_t ops = cupti_buffer_state.ops - flushes.ops_before,
            dropped = cupti_buffer_state.dropped - flushes.dropped_before;
    flushes.ops_before += ops;
    flushes.dropped_before += dropped;
    int64_t thread_cpu_ns = cupti_buffer_state.thread_cpu_ns - flushes.thread_cpu_before_ns,
            cpu_ns = flush_cpu_ns + thread_cpu_ns;
    flushes.thread_cpu_before_ns += thread_cpu_ns;
    if (has_fatal_error)
        return "it had reported a fatal error";
    if (cupti_buffer_state.untimed_in_a_row >= MAX_UNTIMED_IN_A_ROW)
        return "its times had become invalid";
    if (cupti_buffer_state.buffers_lent >= CUPTI_MAX_BUFFERS_LENT)
        return "it was holding on to ever more memory";
    if (keeps_happening(&flushes.failed, !flush_succeeded))
        return "it kept failing to flush";
    if ((ops || dropped) && keeps_happening(&flushes.lossy, dropped > ops))
        return "it kept dropping most of its records";
    if (keeps_happening(&flushes.costly, cpu_ns > COSTLY_FLUSH_NS && cpu_ns > ops * MAX_RECORD_CPU_NS))
        return "it was using ever more CPU time";
    return NULL;
}
