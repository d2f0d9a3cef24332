/* Numbers are int64_t, and UNKNOWN stands for one that the trace does not hold. It must never be shown as zero. */
#pragma once

#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define UNKNOWN INT64_MIN

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* The three-way comparison that qsort wants. Chain keys with `COMPARE(...) ?: COMPARE(...)`. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Adds without wrapping round, since totals come from files that may hold anything. Never yields UNKNOWN. */
static inline void accumulate(int64_t *total, int64_t value) {
    if (__builtin_add_overflow(*total, value, total) || *total == UNKNOWN)
        *total = value < 0 ? -INT64_MAX : INT64_MAX;
}

/* Rounds a time, and keeps it within what an event's time may be. */
static inline int64_t whole_ns(double ns) {
    return !(ns > 0) ? 0 : ns >= (double)(INT64_MAX / 2) ? INT64_MAX / 2 : (int64_t)(ns + 0.5);
}

/* Adds a value to a hash. Only the high bits of the result depend on all of both. */
static inline uint64_t hash_step(uint64_t hash, uint64_t value) {
    return (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}
