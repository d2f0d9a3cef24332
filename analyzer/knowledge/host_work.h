/* Tells what a Python stack is doing on the host, from the file and function names of its frames. */
#pragma once

#include "model/trace.h"

/* A stack may have several, as when a dataset logs. Then the last in this list is the one that it is known by. */
enum host_work {
    WORK_OTHER,
    WORK_TASK,      /* runs a task of a pool */
    WORK_AWAITING,  /* waits for the result of one */
    WORK_SENDING,   /* puts an item into a queue */
    WORK_RECEIVING, /* takes an item from a queue or a pipe */
    WORK_COMMAND,   /* starts another program, or waits for it */
    WORK_DECODING,  /* reads or makes data, which may or may not be the model's input */
    WORK_LOGGING,
    WORK_SAVING,
    WORK_LOADING,    /* the model's input */
    WORK_RESTARTING, /* starts or stops a loader's workers */
    WORK_COMPILING,
    HOST_WORK_COUNT,
};

#define WORK_BIT(work) (1U << (work))

/* Returns the set of WORK_BITs that one frame shows. It has that of WORK_OTHER, unless the frame begins a child
 * process: the frames outside that one are only what the parent was doing when it forked. */
uint32_t location_host_work(const struct trace *trace, const struct location *location);

static inline enum host_work main_host_work(uint32_t set) {
    return (enum host_work)(31 - __builtin_clz(set | 1));
}

/* Returns a phrase such as "saving", or NULL where there is nothing to add to a line and a state. */
const char *host_work_in_words(enum host_work work);
