/* Subscribes to CUPTI and turns its records on, and the reverse. Only one thread at a time may use this, but another
 * may disable and end the subscription while that one is in a flush. Each of those two takes effect once. The library
 * must be open. */
#ifndef ZERNEL_SOURCES_CUPTI_SUBSCRIPTION_H
#define ZERNEL_SOURCES_CUPTI_SUBSCRIPTION_H

#include <cupti.h>
#include <stdbool.h>

/* CUPTI calls `callback` on entry to and exit from each driver function whose name `is_wanted` accepts. Warns on
 * failure. */
bool subscription_begin(CUpti_CallbackFunc callback, bool (*is_wanted)(const char *function));

enum flush_extent {
    FLUSH_UNLESS_RISKY, /* as FLUSH_FINISHED, but skipped for a busy job if flushes can crash */
    FLUSH_FINISHED,
    FLUSH_EVERYTHING, /* unfinished work too, without its times */
};

/* Returns whether CUPTI reported success. */
bool subscription_flush(enum flush_extent extent);

/* New work gets no records. Those of work that is under way can still be flushed. */
void subscription_disable(void);

/* These are for versions of CUPTI that must stay subscribed between recordings. subscription_begin_pause is like
 * subscription_disable. subscription_pause follows the last flush, and returns whether records will still arrive.
 * subscription_resume warns on failure. */
void subscription_begin_pause(void);
bool subscription_pause(void);
bool subscription_resume(void);

/* Unsubscribes. Records that have not been flushed are lost. */
void subscription_end(void);

/* CUPTI is about to shut down. After this, a thread that returns from a slow call to it blocks instead of making
 * another. Any thread may call this. */
void subscription_abandon(void);

#endif
