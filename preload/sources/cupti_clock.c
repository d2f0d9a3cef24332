#include "cupti_clock.h"

#include "../record/health.h"
#include "../record/lock.h"
#include "cupti_library.h"

#include <stdlib.h>

static const int64_t MIN_STEP_NS = 20 * MICROSECOND;
static const int64_t MAX_SKEW_NS = MILLISECOND;    /* between a GPU's time, as CUPTI gives it, and the host's */
static const int64_t MAX_ERROR_NS = 3600 * SECOND; /* CUPTI has been seen to err by a day */

static struct cupti_clock shared; /* under the tables' lock */

struct comparison {
    int64_t at_ns, offset_ns, uncertainty_ns;
};

/* Takes the best of a few comparisons, since the thread can be interrupted between the reads. */
static struct comparison compare(void) {
    struct comparison best = {.uncertainty_ns = INT64_MAX / 2};
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t cupti_ns = 0;
        int64_t before_ns = clock_now();
        cupti.cuptiGetTimestamp(&cupti_ns);
        int64_t uncertainty_ns = (clock_now() - before_ns) / 2;
        if (uncertainty_ns < best.uncertainty_ns)
            best =
                (struct comparison){before_ns + uncertainty_ns, before_ns + uncertainty_ns - cupti_ns, uncertainty_ns};
    }
    return best;
}

struct cupti_clock cupti_clock_check(void) {
    struct comparison now = compare();
    lock_tables();
    if (!shared.checked_ns) {
        shared = (struct cupti_clock){.offset_ns = now.offset_ns, .first_ns = now.at_ns};
    } else if (now.at_ns >= shared.checked_ns &&
               llabs(now.offset_ns - shared.offset_ns) > MIN_STEP_NS + now.uncertainty_ns) {
        shared.before_step_ns = shared.checked_ns;
        shared.after_step_ns = now.at_ns;
        shared.earlier_offset_ns = shared.offset_ns;
        shared.offset_ns = now.offset_ns;
    }
    shared.checked_ns = now.at_ns > shared.checked_ns ? now.at_ns : shared.checked_ns;
    struct cupti_clock clock = shared;
    unlock_tables();
    health.cupti_offset_ns = clock.offset_ns;
    return clock;
}

/* Records from before a jump of the wall clock keep arriving after it. The new offset would put them too early, or in
 * the future. */
static int64_t offset_for(const struct cupti_clock *clock, uint64_t end) {
    int64_t if_later_ns = end + clock->offset_ns, if_earlier_ns = end + clock->earlier_offset_ns;
    bool can_be_later = if_later_ns >= clock->before_step_ns && if_later_ns <= clock->checked_ns + MAX_SKEW_NS;
    bool can_be_earlier = clock->after_step_ns && if_earlier_ns <= clock->after_step_ns;
    return can_be_earlier && !can_be_later ? clock->earlier_offset_ns : clock->offset_ns;
}

void cupti_clock_convert(const struct cupti_clock *clock, struct trace_op *op, uint64_t start, uint64_t end) {
    int64_t offset_ns = offset_for(clock, end), start_ns = start + offset_ns, end_ns = end + offset_ns;
    if (!start || end < start || end_ns < start_ns || start_ns < clock->first_ns - MAX_ERROR_NS ||
        end_ns > clock->checked_ns + MAX_ERROR_NS) {
        op->flags |= TRACE_OP_UNTIMED;
        op->start_ns = clock->checked_ns;
        return;
    }
    op->start_ns = start_ns;
    op->duration_ns = end - start;
}
