/* What every file of the shim uses: the clock, hashing and a few attributes. */
#ifndef ZERNEL_RECORD_COMMON_H
#define ZERNEL_RECORD_COMMON_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
/* The initial-exec model needs no call and no allocation. Keep these variables few and small, as their space is fixed
 * at start-up. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Keeps a rare path, and the registers that it needs, out of its hot caller. */
#define COLD __attribute__((cold, noinline))
/* Marks a hook that a preloaded sanitizer may call before the sanitizer is ready to check anything. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
/* On a variable's declaration, this saves a load through the global offset table. */
#define HIDDEN __attribute__((visibility("hidden")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_acquire)
#define STORE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_release)

/* The linker gathers the pointers that files put in a section, and marks its two ends. */
#define DECLARE_SECTION(type, name) extern HIDDEN type *const __start_##name[], *const __stop_##name[]
#define EACH_IN_SECTION(type, item, name) \
    for (type *const *at = __start_##name, *item; at < __stop_##name && (item = *at); at++)

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline int64_t min_ns(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_ns(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* The result is 0 if either argument is 0, so the caller must make that unlikely. */
static inline uint64_t hash_mix(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_add(uint64_t hash, uint64_t value) {
    return hash_mix(hash ^ value ^ 0x2545F4914F6CDD1Du, 0x9E3779B97F4A7C15u);
}

static inline uint64_t hash_bytes(const char *bytes, size_t length) {
    uint64_t hash = length, word;
    for (; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_add(hash, word);
    }
    word = 0;
    memcpy(&word, bytes, length);
    return hash_add(hash, word);
}

#endif
