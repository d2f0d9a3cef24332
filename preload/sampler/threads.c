#include "threads.h"

#include "../record/intern.h"
#include "../record/proc_file.h"
#include "../record/worker.h"
#include "rows.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The cheap tests for a change can miss one, so the lists are also read this often. */
static const int64_t LIST_PERIOD_NS = 250 * MILLISECOND, NAME_PERIOD_NS = 500 * MILLISECOND;

struct listing {
    struct sampled_process *process;
    int64_t now_ns;
};

static size_t position_of(const struct sampled_process *process, pid_t id) {
    size_t low = 0, high = process->thread_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (process->threads[middle].task.id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct sampled_thread *threads_find(const struct sampled_process *process, pid_t id) {
    size_t at = position_of(process, id);
    return at < process->thread_count && process->threads[at].task.id == id ? &process->threads[at] : NULL;
}

static struct sampled_thread *find_or_add(struct sampled_process *process, pid_t id, int64_t now_ns) {
    struct sampled_thread *thread = threads_find(process, id);
    if (thread)
        return thread;
    if (process->thread_count == process->capacity) {
        struct sampled_thread *threads = reallocarray(process->threads, 2 * process->capacity + 4, sizeof *threads);
        if (!threads)
            return NULL;
        process->threads = threads;
        process->capacity = 2 * process->capacity + 4;
    }
    size_t at = position_of(process, id);
    thread = process->threads + at;
    memmove(thread + 1, thread, (process->thread_count++ - at) * sizeof *thread);
    *thread = (struct sampled_thread){.task.id = id, .found_ns = now_ns};
    process->is_python_list_stale = true;
    return thread;
}

void threads_add_known(struct sampled_process *process, pid_t id, int64_t now_ns) {
    struct sampled_thread *thread = find_or_add(process, id, now_ns);
    if (thread)
        thread->owner = OWNER_JOB;
}

/* The shim's threads are recognised by their signal mask. glibc blocks every signal, even its own, until a new thread
 * has started, so that mask tells nothing yet. */
static enum thread_owner find_owner(const struct sampled_process *process, const struct sampled_thread *thread,
                                    int64_t now_ns) {
    enum { GLIBC_SIGNAL = 32 };
    char status[4096];
    if (thread->task.id == process->target.pid)
        return OWNER_JOB;
    file_read_and_close(target_open_file(&process->target, "task/%d/status", thread->task.id), status, sizeof status);
    uint64_t blocked = blocked_signals_in(status);
    if (blocked >> (GLIBC_SIGNAL - 1) & 1 && now_ns - thread->found_ns < SECOND)
        return OWNER_UNKNOWN;
    if (worker_has_mask(blocked))
        return OWNER_SHIM;
    /* gVisor gives no mask, but the shim's own threads have their names. */
    return !*status                                                    ? OWNER_UNKNOWN
           : strncmp(status, "Name:\tzernel", strlen("Name:\tzernel")) ? OWNER_JOB
                                                                       : OWNER_SHIM;
}

static void add_listed(pid_t id, void *context) {
    const struct listing *listing = context;
    find_or_add(listing->process, id, listing->now_ns);
}

static void close_thread(struct sampled_thread *thread) {
    rows_flush(&thread->open_row);
    task_close(&thread->task);
}

/* A main thread that has ended stays in Linux's list, so it stays in this one. */
static void drop_ended(struct sampled_process *process) {
    size_t kept = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct sampled_thread *thread = &process->threads[i];
        if (thread->task.has_ended && thread->task.id != process->target.pid) {
            close_thread(thread);
            process->is_list_stale = true;
        } else if (kept++ != i) {
            process->threads[kept - 1] = *thread;
        }
    }
    process->thread_count = kept;
}

void threads_update(struct sampled_process *process, int64_t now_ns) {
    drop_ended(process);
    struct stat folder;
    if (process->target.folder < 0 || fstatat(process->target.folder, "task", &folder, 0) != 0)
        return;
    if (process->is_list_stale || folder.st_nlink != process->folder_links ||
        now_ns - process->listed_ns > LIST_PERIOD_NS) {
        folder_list_and_close(target_open_file(&process->target, "task"), add_listed,
                              &(struct listing){process, now_ns});
        process->is_list_stale = false;
        process->folder_links = folder.st_nlink;
        process->listed_ns = now_ns;
    }
    for (struct sampled_thread *thread = process->threads; thread < process->threads + process->thread_count;
         thread++) {
        if (thread->owner != OWNER_UNKNOWN)
            continue;
        thread->owner = find_owner(process, thread, now_ns);
        task_progress(&process->target, &thread->task);
    }
}

/* Of two states with the same thread the older wins, since the newer is one that it has made for another thread. */
static void add_python_thread(struct python_thread python, void *context) {
    const struct listing *listing = context;
    struct sampled_process *process = listing->process;
    if (python.id > 0 && process->target.folder < 0)
        threads_add_known(process, python.id, listing->now_ns);
    struct sampled_thread *thread = threads_find(process, python.id);
    process->is_python_list_stale |= !python.pthread || (thread && thread->python.state);
    if (thread) {
        thread->python = python;
        thread->owner = OWNER_JOB;
    }
}

void threads_update_python(struct sampled_process *process, int64_t now_ns) {
    if (!process->interpreter.runtime ||
        (!process->is_python_list_stale && now_ns - process->python_listed_ns < LIST_PERIOD_NS &&
         !interpreter_has_new_thread(&process->interpreter)))
        return;
    process->is_python_list_stale = false;
    process->python_listed_ns = now_ns;
    for (size_t i = 0; i < process->thread_count; i++)
        process->threads[i].python = (struct python_thread){0};
    interpreter_list_threads(&process->interpreter, add_python_thread, &(struct listing){process, now_ns});
}

static uint32_t read_name(const struct sampled_process *process, const struct sampled_thread *thread) {
    uint32_t name =
        thread->stack.thread_frame ? python_thread_name(&process->interpreter, thread->stack.thread_frame) : 0;
    /* A deep stack is cut before its outermost frame, and a read may be torn. */
    if (name || (thread->name && thread->stack.has_frames && thread->task.id != process->target.pid))
        return name ?: thread->name;
    char text[32] = "MainThread";
    if (!thread->python.state || thread->task.id != process->target.pid)
        file_read_and_close(target_open_file(&process->target, "task/%d/comm", thread->task.id), text, sizeof text);
    return string_intern_for_sample(text, strcspn(text, "\n"), false);
}

/* A thread mostly gets its name soon after it starts, so a young one's is read more often. Another thread may
 * name one that stays blocked, but a job can have hundreds of those, so their period has no limit. */
void thread_update_name(const struct sampled_process *process, struct sampled_thread *thread, int64_t now_ns) {
    int64_t period_ns = min_ns(thread->named_ns - thread->found_ns, thread->has_run ? NAME_PERIOD_NS : INT64_MAX);
    /* Until Python runs its Thread, a thread has the name that Linux copied from its maker. */
    bool has_entered_python = thread->stack.thread_frame && thread->stack.thread_frame != thread->named_frame;
    if (!has_entered_python && thread->named_ns && now_ns - thread->named_ns < period_ns)
        return;
    thread->named_ns = now_ns;
    thread->named_frame = thread->stack.thread_frame ?: thread->named_frame;
    thread->name = read_name(process, thread) ?: thread->name;
}

void threads_flush(struct sampled_process *process, int64_t before_ns) {
    for (struct sampled_thread *thread = process->threads; thread < process->threads + process->thread_count; thread++)
        if ((int64_t)(thread->open_row.start_ns + thread->open_row.duration_ns) < before_ns)
            rows_flush(&thread->open_row);
}

void sampled_process_close(struct sampled_process *process) {
    for (size_t i = 0; i < process->thread_count; i++)
        close_thread(&process->threads[i]);
    free(process->threads);
    target_close(&process->target);
}
