/* Keeps the race fair where several threads end the process. Writing the rest of the trace delays one of them, and
 * another could then get there first, with another exit code and half a trace. So all are delayed alike. */
#ifndef ZERNEL_RECORD_EXIT_ORDER_H
#define ZERNEL_RECORD_EXIT_ORDER_H

#include <stdbool.h>

/* The calling thread is on its way out. Returns whether another was before it. Safe in a signal handler. */
bool exit_order_begin(void);

/* Calls `work`, on one thread at a time, and then waits until this thread has lost as much time as any other has.
 * Safe in a signal handler. */
void exit_order_run(void (*work)(void));

/* The process goes on after all, or this is a forked child. */
void exit_order_reset(void);

/* Like atexit, with a turn taken for `work`, which will be called several times. */
void exit_order_at_exit(void (*work)(void));

#endif
