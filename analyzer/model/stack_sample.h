/* What one host thread was doing for a time: its state and its stack. A thread's samples do not overlap. Time that none
 * covers was not sampled, so samples give proportions within a stretch of time, and are never counted. */
#pragma once

#include "model/events.h"

/* The numbers are those of the trace format.
 *    enumerator, key, what the thread is doing */
#define THREAD_STATES(X)                                                  \
    X(STATE_UNKNOWN, "unknown", "in an unknown state")                    \
    X(STATE_RUNNING, "running", "running")                                \
    X(STATE_COLLECTING, "collecting", "collecting garbage")               \
    X(STATE_WAITS_FOR_CPU, "cpu_wait", "waiting for a CPU")               \
    X(STATE_WAITS_FOR_GIL, "gil_wait", "waiting for the GIL")             \
    X(STATE_WAITS_FOR_LOCK, "lock_wait", "waiting for a lock")            \
    X(STATE_WAITS_FOR_FILE, "file_wait", "waiting for a file")            \
    X(STATE_WAITS_FOR_SOCKET, "socket_wait", "waiting for a socket")      \
    X(STATE_WAITS_FOR_PIPE, "pipe_wait", "waiting for a pipe")            \
    X(STATE_WAITS_FOR_CHILD, "child_wait", "waiting for a child process") \
    X(STATE_SLEEPING, "sleeping", "sleeping")                             \
    X(STATE_BLOCKED, "blocked", "blocked")

#define THREAD_STATE_ENUMERATOR(name, key, words) name,
enum thread_state { THREAD_STATES(THREAD_STATE_ENUMERATOR) THREAD_STATE_COUNT };

const char *thread_state_name(enum thread_state state); /* the key */
const char *thread_state_in_words(enum thread_state state);

enum stack_sample_flag {
    STACK_SAMPLE_CONTINUES = 1 << 0, /* the thread has not run since its previous sample */
};

struct stack_sample {
    int64_t start_ns, end_ns;
    struct origin origin; /* it has no scope */
    uint32_t thread;
    uint32_t child;      /* the pid of the descendant process that has the thread, or 0 */
    uint32_t name;       /* of the thread */
    uint32_t gil_holder; /* the thread that it waits for in STATE_WAITS_FOR_GIL, or 0 */
    uint8_t state;       /* enum thread_state */
    uint8_t flags;       /* enum stack_sample_flag */
};
