/* Keeps the list of one process's threads, with each one's Python thread state and name. */
#ifndef ZERNEL_SAMPLER_THREADS_H
#define ZERNEL_SAMPLER_THREADS_H

#include "python_stack.h"
#include "task_state.h"

enum thread_owner { OWNER_UNKNOWN, OWNER_JOB, OWNER_SHIM };

struct sampled_thread {
    struct task task;
    enum thread_owner owner;
    int64_t found_ns, named_ns;
    uint32_t name;
    uintptr_t named_frame;       /* its stack's `thread_frame` when the name was read */
    struct python_thread python; /* all zeros if it has no thread state */

    /* What the last look found. */
    bool is_read, has_run;
    int64_t missed_since_ns; /* if looks could not read it: the time of the last before them */
    uint64_t progress;
    struct task_state state;
    struct sampled_stack stack;
    struct cpu_waits cpu_waits;

    uint64_t progress_at_search; /* when its children were last listed */
    struct trace_stack_sample open_row;
};

/* It must not be moved once it is open. */
struct sampled_process {
    struct target target;
    struct interpreter interpreter;
    struct sampled_thread *threads; /* in order of id; adding or removing one moves the others */
    size_t thread_count, capacity;
    uint64_t folder_links; /* of /proc/PID/task, which has one for each thread */
    int64_t listed_ns, python_listed_ns;
    bool is_list_stale, is_python_list_stale;
    int64_t looked_ns;
    struct collection {
        pid_t thread; /* that runs the collection of garbage in progress, or 0 */
        int moves;    /* how much more often the thread that seemed to run it has lately moved than not */
        uint64_t position;
    } collection;
};

struct sampled_thread *threads_find(const struct sampled_process *process, pid_t id);

/* Adds a thread that is known to be the job's, if it is not there. */
void threads_add_known(struct sampled_process *process, pid_t id, int64_t now_ns);

/* Drops the threads that have ended, and adds those that Linux lists. It is cheap if nothing has changed. */
void threads_update(struct sampled_process *process, int64_t now_ns);

/* Matches the threads with Python's, likewise. */
void threads_update_python(struct sampled_process *process, int64_t now_ns);

/* Reads the thread's name again, if that is due. Call it once its stack has been read. */
void thread_update_name(const struct sampled_process *process, struct sampled_thread *thread, int64_t now_ns);

/* Queues the open rows that have not grown since `before_ns`. */
void threads_flush(struct sampled_process *process, int64_t before_ns);

/* Queues all open rows, and releases everything. */
void sampled_process_close(struct sampled_process *process);

#endif
