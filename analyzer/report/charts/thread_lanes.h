/* Chooses the sampled threads whose states a timeline shows. A job may have hundreds of threads and workers, and most
 * of them only wait. Every thread that makes calls gets a lane, and so do a few of the busiest others. */
#pragma once

#include "analysis/windows/window.h"

struct sampled_thread {
    uint32_t thread, child; /* as in its samples */
    const char *name;       /* its latest, which the window owns; or "" */
    bool has_calls;         /* or ranges, in the time shown */
    bool has_python_stack;
    bool holds_gil;      /* while another thread waits for it */
    int64_t busy_ns;     /* running, ready to run, or waiting for a file */
    int64_t occupied_ns; /* not waiting for a lock or a pipe, as a thread with nothing to do would be */
    bool has_lane;
};

struct thread_lanes {
    ARRAY(struct sampled_thread) threads;
    struct idmap positions; /* by child and thread: the index + 1 */

    /* These count the threads with no lane: those that only waited, and those for which there was no room. */
    int64_t waiting_threads, surplus_threads;
};

/* It costs a look-up for each call, range and sample of the window. */
struct thread_lanes thread_lanes_of(const struct window *window, struct interval time);

/* Returns NULL if the thread has no sample in the time. */
const struct sampled_thread *thread_lanes_find(const struct thread_lanes *lanes, uint32_t child, uint32_t thread);

void thread_lanes_free(struct thread_lanes *lanes);
