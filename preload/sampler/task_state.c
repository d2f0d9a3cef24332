#include "task_state.h"

#include "../record/facts.h"
#include "../record/proc_file.h"
#include "system_calls.h"

/* Linux's number for the CPU clock of a thread of this process, as pthread_getcpuclockid makes it. */
static clockid_t cpu_clock_of(pid_t thread) {
    enum { SCHEDULER_CLOCK = 2, OF_ONE_THREAD = 4 };
    return (clockid_t)(~(unsigned)thread << 3 | SCHEDULER_CLOCK | OF_ONE_THREAD);
}

static char state_letter(const struct target *target, struct task *task) {
    const char *name_end = strrchr(task_read(target, task, TASK_STAT), ')');
    char letter = name_end && name_end[1] ? name_end[2] : '\0';
    task->has_ended |= letter == 'Z' || letter == 'X';
    return letter;
}

uint64_t task_progress(const struct target *target, struct task *task) {
    if (!target->is_self) {
        /* The time lags while the thread is on a CPU, but the count of its turns does not. */
        const char *totals = task_read(target, task, TASK_SCHEDSTAT);
        return reading_at(totals, 2) > 1 ? reading_at(totals, 0) + reading_at(totals, 2) : 0;
    }
    struct timespec used;
    if (clock_gettime(cpu_clock_of(task->id), &used) != 0) {
        task->has_ended = true;
        return 0;
    }
    /* gVisor's clock counts whole ticks, so it misses a short run. */
    return used.tv_nsec % MILLISECOND ? used.tv_sec * SECOND + used.tv_nsec : 0;
}

static enum trace_thread_state state_from_letter(const struct target *target, struct task *task) {
    switch (state_letter(target, task)) {
    case 'R':
        return TRACE_THREAD_RUNNING;
    case 'D':
        return TRACE_THREAD_WAITS_FOR_FILE;
    case '\0': {
        uint64_t before = task_progress(target, task);
        bool has_moved = task_progress(target, task) != before;
        return !before ? TRACE_THREAD_UNKNOWN : has_moved ? TRACE_THREAD_RUNNING : TRACE_THREAD_BLOCKED;
    }
    default:
        return TRACE_THREAD_BLOCKED;
    }
}

/* The file holds "running", or the call's number, its six arguments, the stack pointer and the instruction pointer. A
 * thread that is blocked outside any call, as in a page fault, has the number -1 and no arguments. */
struct task_state task_state_read(const struct target *target, struct task *task) {
    bool was_readable = task->files[TASK_SYSCALL] >= 0;
    char *text = (char *)task_read(target, task, TASK_SYSCALL);
    if (*text == 'r')
        return (struct task_state){.state = TRACE_THREAD_RUNNING};
    struct task_state found = {0};
    if (*text) {
        struct system_call call = {.number = strtol(text, &text, 10)};
        for (size_t i = 0; i < COUNT_OF(call.arguments) && call.number >= 0; i++)
            call.arguments[i] = strtoull(text, &text, 16);
        strtoull(text, &text, 16);
        found.instruction = strtoull(text, &text, 16);
        found.state = system_call_wait(target, task->id, &call);
        found.futex = found.state == TRACE_THREAD_WAITS_FOR_LOCK ? call.arguments[0] : 0;
    } else if (was_readable && task->files[TASK_SYSCALL] < 0 && target->is_self) {
        SAMPLER_NOTE("states", "samples do not say what a thread waits for, not even the GIL: /proc/PID/syscall cannot "
                               "be read, as under gVisor or after a change of user");
    }
    found.state = found.state ?: state_from_letter(target, task);
    return found;
}

bool task_is_runnable(const struct target *target, struct task *task) {
    return *task_read(target, task, TASK_SYSCALL) == 'r';
}

bool task_waits_for_cpu(const struct target *target, struct task *task, struct cpu_waits *waits, int64_t stalled_ns) {
    if (stalled_ns && target->is_self) {
        waits->reported_ns += stalled_ns;
        return true;
    }
    const char *totals = task_read(target, task, TASK_SCHEDSTAT);
    uint64_t running_ns = reading_at(totals, 0), waiting_ns = reading_at(totals, 1);
    if (running_ns > waits->running_ns) {
        float waited_ns = (float)max_ns((int64_t)(waiting_ns - waits->waiting_ns) - waits->reported_ns, 0);
        waits->share = waited_ns / (waited_ns + (float)(running_ns - waits->running_ns));
        waits->running_ns = running_ns;
        waits->waiting_ns = waiting_ns;
        waits->reported_ns = 0;
    }
    waits->carry += waits->share;
    bool is_waiting = waits->carry > 0.5f;
    waits->carry -= (float)is_waiting;
    return is_waiting;
}
