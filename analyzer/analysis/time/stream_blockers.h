/* A stream blocker is queued on a stream and delays its later work, but is not an op: a host function, a wait for a
 * value or a prefetch. Only a host function's run can have times of its own. The others show only by the op or the sync
 * that they delayed. */
#pragma once

#include "analysis/time/timing_summary.h"

enum { RECENT_BLOCKERS = 1024 }; /* as many as a device queues */

struct stream_blocker {
    int64_t queued_ns;
    int64_t end_ns; /* of its run; 0 until that is seen */
    uint64_t run;   /* the object that its run will have, or 0 if it is not timed */
    uint32_t stack;
    uint16_t device; /* + 1, or 0 if unknown */
    enum time_category cause;
};

/* The most recent blockers. A zeroed ring is empty. */
struct stream_blockers {
    struct stream_blocker ring[RECENT_BLOCKERS];
    size_t count;
};

void stream_blockers_add_call(struct stream_blockers *blockers, const struct call *call);

/* Blockers are numbered from 0 in the order of their calls. Returns the first from `number` that is still kept. */
static inline size_t stream_blockers_first_kept(const struct stream_blockers *blockers, size_t number) {
    return MAX(number, blockers->count - MIN(blockers->count, RECENT_BLOCKERS));
}

static inline const struct stream_blocker *stream_blocker_at(const struct stream_blockers *blockers, size_t number) {
    return &blockers->ring[number % RECENT_BLOCKERS];
}
