/* A stream hold keeps a stream waiting without being an op: a host function, a wait for a value or a prefetch. Only a
 * host function's run can have times of its own. The others show only by the op or the sync that they delayed. */
#pragma once

#include "analysis/time/timing_summary.h"

enum { RECENT_STREAM_HOLDS = 1024 }; /* as many as a device queues */

struct stream_hold {
    int64_t queued_ns;
    int64_t end_ns; /* of its run; 0 until that is seen */
    uint64_t run;   /* the object that its run will have, or 0 if it is not timed */
    uint32_t stack;
    uint16_t device; /* + 1, or 0 if unknown */
    enum time_category cause;
};

/* Zeroed, it has none. */
struct stream_holds {
    struct stream_hold ring[RECENT_STREAM_HOLDS];
    size_t count;
};

void stream_holds_add_call(struct stream_holds *holds, const struct call *call);

/* They are numbered from 0 in the order of their calls. This is the first that is still remembered, from `number`. */
static inline size_t stream_holds_from(const struct stream_holds *holds, size_t number) {
    return MAX(number, holds->count - MIN(holds->count, RECENT_STREAM_HOLDS));
}

static inline const struct stream_hold *stream_hold_numbered(const struct stream_holds *holds, size_t number) {
    return &holds->ring[number % RECENT_STREAM_HOLDS];
}
