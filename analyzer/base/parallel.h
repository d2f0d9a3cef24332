/* Work that may be done in any order but must be used in order. Items are prepared on several threads, and used on the
 * calling thread, first to last, so the outcome is the same however many threads there are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ordered_work {
    size_t items;
    size_t threads; /* counting the caller, which prepares items too when it has none to use; 0 counts as 1 */
    size_t slots;   /* at most this many items are between the two calls, so `item % slots` can index their storage */
    void (*prepare)(void *user_data, size_t item);
    int (*use)(void *user_data,
               size_t item); /* anything but 0 stops; some later items may have been prepared by then */
    void *user_data;
    bool one_at_a_time; /* items are prepared in order too, so preparing overlaps only with using */
};

/* Returns the last result of `use`, once every thread has finished. If a thread cannot be started, it uses fewer. */
int parallel_in_order(const struct ordered_work *work);

/* How many cores this process may run on. */
size_t parallel_cores(void);
