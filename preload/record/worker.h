/* A background thread of the shim. It calls `iterate` once every period, and sooner on request. It receives no signals,
 * and runs until the process ends. Making a request takes no lock, and is safe in a signal handler. */
#ifndef ZERNEL_RECORD_WORKER_H
#define ZERNEL_RECORD_WORKER_H

#include "common.h"

#include <signal.h>

/* Requests are bits. Each worker defines its own above this one, which is set when its period has elapsed. */
enum { WORKER_PERIOD_ELAPSED = 1 };

struct worker {
    const char *name;
    int64_t period_ns; /* `iterate` may change it */
    void (*iterate)(uint32_t requests);

    int64_t cpu_ns; /* used up to the end of its last iteration; for its own thread only */
    _Atomic uint32_t requests;
    _Atomic uint32_t request_count;
    _Atomic uint32_t completed_count, has_name;
};

/* Whether the calling thread is a worker. */
bool worker_is_this_thread(void);

/* Gives the calling thread the workers' signal mask, and returns its old one. A thread that a library starts meanwhile
 * inherits that mask, so it takes none of the job's signals, and can be told from the job's threads. */
sigset_t worker_block_signals(void);

/* Whether a library started the calling thread while that mask was set. */
bool worker_is_library_thread(void);

/* Whether a thread's blocked signals, as /proc gives them, are that mask. */
bool worker_has_mask(uint64_t blocked_signals);

/* Starts the thread, whose first iteration runs at once. Returns 0 or an errno value. */
int worker_start(struct worker *worker);

/* Requests an iteration. Waits up to `timeout_ns` for it to end, and returns whether it has. */
bool worker_request(struct worker *worker, uint32_t requests, int64_t timeout_ns);

#endif
