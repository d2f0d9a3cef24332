/* Detects the ways in which CUPTI has been seen to go wrong in long runs. For the collector's thread. */
#ifndef ZERNEL_SOURCES_CUPTI_WATCHDOG_H
#define ZERNEL_SOURCES_CUPTI_WATCHDOG_H

#include <stdbool.h>
#include <stdint.h>

void watchdog_reset(void);

/* CUPTI has reported a fatal error. Any thread may call this. */
void watchdog_note_fatal_error(void);

/* Call it after each periodic flush, with the CPU time that the flush took. Returns why CUPTI should be turned off, or
 * NULL. */
const char *watchdog_check_flush(bool flush_succeeded, int64_t flush_cpu_ns);

#endif
