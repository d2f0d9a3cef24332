/* Reads the monotonic clock at a third of its usual cost, for hooks. Each thread reads the real clock at most every 50
 * µs, and counts the processor's ticks in between. A thread's readings never go back, and are within about 100 ns of
 * the real clock. Where Linux does not itself keep time by those ticks, every reading is the real clock's. */
#ifndef ZERNEL_RECORD_QUICK_CLOCK_H
#define ZERNEL_RECORD_QUICK_CLOCK_H

#include "common.h"

extern THREAD_LOCAL struct quick_clock {
    uint64_t base_ticks;
    int64_t base_ns;
    uint64_t valid_ticks; /* how long the base may be used; 0 while the rate is unsteady */
    uint64_t rate;        /* nanoseconds in 2^32 ticks */
    int64_t last_ns;

    /* When the rate was last measured. */
    uint64_t calibrated_ticks;
    int64_t calibrated_ns;
    bool is_steady;
} quick_clock;

void quick_clock_start(void);
int64_t quick_clock_resync(void);

static inline uint64_t quick_clock_ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

static ALWAYS_INLINE int64_t quick_clock_now(void) {
    uint64_t ticks = quick_clock_ticks() - quick_clock.base_ticks;
    int64_t now_ns = UNLIKELY(ticks >= quick_clock.valid_ticks)
                         ? quick_clock_resync()
                         : quick_clock.base_ns + (int64_t)(ticks * quick_clock.rate >> 32);
    return quick_clock.last_ns = now_ns > quick_clock.last_ns ? now_ns : quick_clock.last_ns;
}

#endif
