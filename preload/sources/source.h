/* A source records rows that do not come from the hooks on CUDA. It is one file here that defines a `const struct
 * source NAME_source`, and one row in the list in session/sources.c.
 *
 * A source writes a row with QUEUE_PUSH(queue_self(), TRACE_NAME, &row), on any thread: the writer's, a thread of its
 * own (see worker.h) or one of the job's. It must write only while the shim is recording: ask
 * session_is_recording(), or use source_advance_period, which does. */
#ifndef ZERNEL_SOURCES_SOURCE_H
#define ZERNEL_SOURCES_SOURCE_H

#include "../record/session_state.h"

enum source_flush {
    SOURCE_FLUSH_FINISHED,   /* the events that have ended */
    SOURCE_FLUSH_EVERYTHING, /* those still in progress too, since the process is about to be replaced or end */
};

/* Every function is optional. One that is given a timeout must return within about that time. */
struct source {
    /* The process has begun to use CUDA. This runs on that thread of the job, so it may read the environment. */
    void (*open)(void);

    /* A recording begins. A process can have several, with pauses between them. On the writer thread. */
    void (*start)(void);

    /* Runs on the writer thread ten times a second, even while the shim is dormant (not recording). It must not block.
     */
    void (*tick)(void);

    /* Queues any rows that the source is holding back. It must take no lock, as it may run in a signal handler. */
    void (*flush)(enum source_flush extent, int64_t timeout_ns);

    /* The recording ends, and rows queued by now are still written. This may also run when there is no recording. */
    void (*stop)(int64_t timeout_ns);

    /* The process is exiting, and rows queued by now are still written. It may run several times, on any thread. */
    void (*close)(int64_t timeout_ns);

    /* Runs in a child that was forked after `open`, and has none of the shim's threads. `open` may run there again. */
    void (*fork)(void);
};

/* Lets a `tick` sample periodically. It returns 0 until `period_ns` has passed since `*began_ns`, which `start` sets.
 * Then it moves `*began_ns` to now, and returns the time that passed. It always returns 0 while the shim is not
 * recording, or if `period_ns` is 0. */
static inline int64_t source_advance_period(int64_t *began_ns, int64_t period_ns) {
    const int64_t slack_ns = 50 * MILLISECOND; /* a period that is nearly over does not wait for the next tick */
    int64_t elapsed_ns = clock_now() - *began_ns;
    if (dormant || !period_ns || elapsed_ns < period_ns - slack_ns)
        return 0;
    *began_ns += elapsed_ns;
    return elapsed_ns;
}

#endif
