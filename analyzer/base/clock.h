/* The time on this machine, for the commands that deal with a running job. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t timespec_ns(struct timespec time) {
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

/* A caught signal ends the sleep early. */
static inline void clock_sleep(int64_t ns) {
    nanosleep(&(struct timespec){ns / SECOND, ns % SECOND}, NULL);
}
