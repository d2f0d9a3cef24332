/* Holding CUPTI: subscribing and turning records on, and the reverse. For one thread at a time, except that another
 * may disable and end while that one is in a flush: each of the two takes effect once. The library must be open. */
#ifndef ZERNEL_SOURCES_CUPTI_SUBSCRIPTION_H
#define ZERNEL_SOURCES_CUPTI_SUBSCRIPTION_H

#include <cupti.h>
#include <stdbool.h>

/* `callback` is called on entry to and exit from each driver function that `is_wanted`, by its name. Warns on failure.
 */
bool subscription_begin(CUpti_CallbackFunc callback, bool (*is_wanted)(const char *function));

enum flush_extent {
    FLUSH_UNLESS_RISKY, /* as FLUSH_FINISHED, but not if that could crash while CUPTI is returning full buffers anyway
                         */
    FLUSH_FINISHED,
    FLUSH_EVERYTHING, /* unfinished work too, without its times */
};

/* Returns whether CUPTI reported success. */
bool subscription_flush(enum flush_extent extent);

/* New work gets no records. Those of work that is under way can still be flushed. */
void subscription_disable(void);

/* For a CUPTI that must not be let go between recordings. The first is like subscription_disable, the second comes
 * after the last flush and says whether records will still arrive, and the third warns on failure. */
void subscription_begin_pause(void);
bool subscription_pause(void);
bool subscription_resume(void);

/* Records that have not been flushed are lost. */
void subscription_end(void);

/* CUPTI is about to shut down, so a thread that comes back from a slow call must never make another. For any thread. */
void subscription_abandon(void);

#endif
