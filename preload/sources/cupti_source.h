/* The source of device times. It has a thread that starts, flushes and stops CUPTI. No other thread waits in CUPTI on
 * the shim's behalf, so a flush that hangs costs the job a timeout and no more. If there are no device times, the fact
 * `note.device_times` says why. */
#ifndef ZERNEL_SOURCES_CUPTI_SOURCE_H
#define ZERNEL_SOURCES_CUPTI_SOURCE_H

#include <cupti.h>
#include <stdbool.h>

/* Call it before the source is opened. The arguments are as for subscription_begin(). */
void cupti_source_set_callback(CUpti_CallbackFunc callback, bool (*is_wanted)(const char *function));

/* Releases CUPTI to another client, for the rest of the process. `trigger` is a constant string: the function that
 * `library` is about to call or, if `library` is NULL, the environment variable that shows another tool. It may be
 * called before the source is opened, and on any thread. */
void cupti_source_yield(const char *library, const char *trigger);

#endif
