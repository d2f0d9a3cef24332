/* An activity is what a launching thread was seen to be doing between two CUDA calls, with the thread that it was
 * waiting for, if any. This is the form that results hold; activity_finder.h makes them from stack samples. */
#pragma once

#include "analysis/time/time_category.h"
#include "knowledge/host_work.h"
#include "model/stack_sample.h"
#include "symbols/site.h"

#define UNNAMED_THREAD "(unnamed)"

struct thread_status {
    const char *name; /* NULL if there is no such thread */
    enum thread_state state;
    const struct site *site; /* NULL if no stack was seen */
    bool is_worker;          /* it is in a descendant process */
};

struct activity {
    enum host_work work;
    struct thread_status own, other;
};

/* Returns the cause of the idle time that an activity leads to. Some are input only if a batch is uploaded next. */
enum time_category activity_cause(enum host_work work, enum thread_state own, enum thread_state other,
                                  bool uploads_batch);

/* Whether a thread in this state may be waiting for another thread or process of the job. */
static inline bool state_awaits_job(enum thread_state state) {
    return state == STATE_WAITS_FOR_LOCK || state == STATE_WAITS_FOR_PIPE || state == STATE_WAITS_FOR_SOCKET ||
           state == STATE_WAITS_FOR_CHILD || state == STATE_BLOCKED;
}

/* Whether a thread in this state would get on faster with a faster or a free CPU. */
static inline bool state_computes(enum thread_state state) {
    return state == STATE_RUNNING || state == STATE_COLLECTING || state == STATE_WAITS_FOR_CPU ||
           state == STATE_WAITS_FOR_GIL;
}

/* The GIL names its holder, and a loader has its workers. With any other wait, the other thread is only what was going
 * on meanwhile, so it is not blamed. */
static inline bool cause_blames_other_thread(enum time_category cause) {
    return cause == IDLE_INPUT || cause == IDLE_GIL || cause == IDLE_GARBAGE;
}

/* Returns the thread whose work the time of this cause is. */
static inline const struct thread_status *activity_culprit(const struct activity *activity, enum time_category cause) {
    return activity->other.name && cause_blames_other_thread(cause) ? &activity->other : &activity->own;
}

/* Whether the launching thread was waiting for a batch that another thread or process was loading. */
static inline bool activity_awaits_loader(const struct activity *activity) {
    return activity->work == WORK_LOADING && activity->other.name && activity->own.state != STATE_WAITS_FOR_GIL;
}

/* An order in which equal activities are together. NULL comes first. */
int activity_compare(const struct activity *a, const struct activity *b);

/* Returns "MainThread: sleeping", or NULL if neither is known. */
const char *thread_status_label(struct arena *arena, const struct thread_status *status);
