/* What Linux says that a thread is doing. It knows nothing of Python. */
#ifndef ZERNEL_SAMPLER_TASK_STATE_H
#define ZERNEL_SAMPLER_TASK_STATE_H

#include "../format/trace_tables.h"
#include "target.h"

struct task_state {
    enum trace_thread_state state; /* RUNNING stands for any thread that could run */
    uintptr_t futex;               /* the address that it waits on, or 0 */
    uintptr_t instruction;         /* where it blocks, or 0 */
};

/* Returns a number that changes whenever the thread runs, or 0 if there is no telling. It finds out that a thread has
 * ended. This is the one read that a thread which stays blocked costs. */
uint64_t task_progress(const struct target *target, struct task *task);

struct task_state task_state_read(const struct target *target, struct task *task);

/* Cheaper than that, and false if there is no telling. */
bool task_is_runnable(const struct target *target, struct task *task);

/* Tells the looks at a runnable thread in which it runs from those in which it waits for a CPU. One look cannot: the
 * sampler may itself have taken the thread's CPU. So looks are divided as Linux's totals of the two times are. */
struct cpu_waits {
    uint64_t running_ns, waiting_ns; /* the totals when they last grew */
    int64_t reported_ns;             /* of a wait that those totals do not have yet */
    float share, carry;
};

/* `stalled_ns` is the time since the last look if the thread has made no progress in it, and otherwise 0. */
bool task_waits_for_cpu(const struct target *target, struct task *task, struct cpu_waits *waits, int64_t stalled_ns);

#endif
