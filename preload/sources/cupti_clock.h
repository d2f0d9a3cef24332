/* Converts CUPTI's times to the host's monotonic clock. CUPTI follows the wall clock, which runs at the same rate but
 * can jump when it is set. The offset stays fixed between jumps, so durations and gaps stay exact. Thread-safe. */
#ifndef ZERNEL_SOURCES_CUPTI_CLOCK_H
#define ZERNEL_SOURCES_CUPTI_CLOCK_H

#include "../format/trace_tables.h"

struct cupti_clock {
    int64_t offset_ns;
    int64_t first_ns, checked_ns; /* the first and the last comparison of the two clocks */
    /* The last jump, if any, fell between these two moments. */
    int64_t before_step_ns, after_step_ns;
    int64_t earlier_offset_ns;
};

/* Compares the two clocks now. */
struct cupti_clock cupti_clock_check(void);

/* Sets the op's times, or flags it as untimed. */
void cupti_clock_convert(const struct cupti_clock *clock, struct trace_op *op, uint64_t start, uint64_t end);

#endif
