/* Estimates the time that hooks add to the job's threads. Timing every call would raise that cost by half, so about one
 * call in 32 is timed, at random, and represents the calls until the next. Each thread has its own `struct
 * hook_cost`. */
#ifndef ZERNEL_INTERCEPT_HOOK_COST_H
#define ZERNEL_INTERCEPT_HOOK_COST_H

#include "../record/health.h"
#include "../record/quick_clock.h"

struct hook_cost {
    uint32_t calls_left; /* before the next that is timed */
    bool is_timing;
    uint64_t spent_ns; /* the time spent in this call; while timing, minus the time of resuming */
};

static ALWAYS_INLINE void hook_cost_resume(struct hook_cost *cost, int64_t now_ns) {
    cost->spent_ns -= now_ns;
}

static inline void hook_cost_pause(struct hook_cost *cost, int64_t now_ns) {
    cost->spent_ns += now_ns;
}

static ALWAYS_INLINE void hook_cost_begin_call(struct hook_cost *cost) {
    if (UNLIKELY(cost->is_timing = !cost->calls_left--))
        cost->spent_ns = -(uint64_t)quick_clock_now();
}

/* Call it only if the call is being timed. A long one is ignored, as it was interrupted or did one-time work. */
static inline void hook_cost_end_call(struct hook_cost *cost, int64_t now_ns) {
    const uint64_t longest_ns = 20 * MICROSECOND, spent_ns = cost->spent_ns + now_ns;
    cost->calls_left = hash_add(0, now_ns) % 64;
    cost->is_timing = false;
    health.hooks_ns += (spent_ns < longest_ns ? spent_ns : 0) * (cost->calls_left + 1);
}

#endif
