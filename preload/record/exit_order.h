/* Keeps the order of threads that end the process at the same time. Finishing the trace delays one of them, and another
 * could then end the process first, with a different exit code and half a trace. So all of them are delayed equally. */
#ifndef ZERNEL_RECORD_EXIT_ORDER_H
#define ZERNEL_RECORD_EXIT_ORDER_H

#include <stdbool.h>

/* Notes that the calling thread is ending the process. Returns whether another thread began to do so first. Safe in a
 * signal handler. */
bool exit_order_begin(void);

/* Calls `work`, on one thread at a time, and then waits until this thread has been delayed as long as any other. Safe
 * in a signal handler. */
void exit_order_run(void (*work)(void));

/* Call it if the process did not end after all, and in a forked child. */
void exit_order_reset(void);

/* Like atexit, but runs `work` through exit_order_run. `work` will be called several times. */
void exit_order_at_exit(void (*work)(void));

#endif
