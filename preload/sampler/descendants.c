#include "descendants.h"

#include "../record/facts.h"
#include "../record/proc_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_VISITS = 16,     /* in one look */
    MAX_BUSY_VISITS = 3, /* of those, to processes that have run, which cost far more */
    SEARCH_PARTS = 100,  /* searching may take one part in this many of the time */
};
static const int64_t MIN_SEARCH_PERIOD_NS = 5 * MILLISECOND, MAX_SEARCH_PERIOD_NS = 2 * SECOND;

struct descendant {
    struct sampled_process process;
    int64_t found_ns, opened_ns;
    bool is_forbidden;
};

struct search {
    struct descendants *descendants;
    const struct target *parent;
    int64_t now_ns;
};

static bool is_known(const struct descendants *descendants, pid_t pid) {
    for (size_t i = 0; i < descendants->count; i++)
        if (descendants->items[i]->process.target.pid == pid)
            return true;
    return false;
}

static pid_t parent_of(const struct target *target) {
    return parent_unless_ending(target_open_file(target, "stat"));
}

/* The parent is checked through the open folder, since the pid may have gone to a stranger since it was listed. */
static void add_if_descendant(pid_t pid, void *context) {
    const struct search *search = context;
    struct descendants *descendants = search->descendants;
    struct target target;
    if (is_known(descendants, pid) || !target_open_descendant(&target, pid))
        return;
    pid_t parent = parent_of(&target);
    bool is_descendant = parent == getpid() || is_known(descendants, parent);
    if (is_descendant && descendants->count == MAX_DESCENDANTS)
        SAMPLER_NOTE("children", "only %d of the job's child processes were sampled at a time", MAX_DESCENDANTS);
    struct descendant *descendant =
        is_descendant && descendants->count < MAX_DESCENDANTS ? malloc(sizeof *descendant) : NULL;
    if (!descendant) {
        target_close(&target);
        return;
    }
    *descendant = (struct descendant){.process.target = target, .found_ns = search->now_ns};
    descendants->items[descendants->count++] = descendant;
}

static void add_children_of(pid_t thread, void *context) {
    const struct search *search = context;
    char text[4096], *at = text;
    file_read_and_close(target_open_file(search->parent, "task/%d/children", thread), text, sizeof text);
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0 && *at;)
        add_if_descendant(pid, context);
}

static void drop(struct descendants *descendants, size_t index) {
    sampled_process_close(&descendants->items[index]->process);
    free(descendants->items[index]);
    descendants->items[index] = descendants->items[--descendants->count];
}

/* Linux lists children by the thread that made them, and a thread that has not run has made none. A kernel that is
 * built without those lists leaves only a search of all processes. */
static void search_all(struct descendants *descendants, struct sampled_process *own, int64_t now_ns) {
    for (size_t i = descendants->count; i--;)
        if (parent_of(&descendants->items[i]->process.target) < 0)
            drop(descendants, i);
    struct search search = {descendants, &own->target, now_ns};
    if (access("/proc/thread-self/children", F_OK) != 0) {
        folder_list_and_close(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), add_if_descendant, &search);
        return;
    }
    for (struct sampled_thread *thread = own->threads; thread < own->threads + own->thread_count; thread++) {
        /* The main thread is given the children of a thread that ends. */
        if (thread->owner == OWNER_JOB &&
            (!thread->progress || thread->progress != thread->progress_at_search || thread->task.id == own->target.pid))
            add_children_of(thread->task.id, &search);
        thread->progress_at_search = thread->progress;
    }
    for (size_t i = 0; i < descendants->count; i++) {
        search.parent = &descendants->items[i]->process.target;
        folder_list_and_close(target_open_file(search.parent, "task"), add_children_of, &search);
    }
}

/* The last field of /proc/loadavg is the pid that was given out last. While that stays, there is nothing to find. */
static void search_if_due(struct descendants *descendants, struct sampled_process *own, int64_t now_ns) {
    if (now_ns < descendants->next_search_ns)
        return;
    descendants->next_search_ns = now_ns + MIN_SEARCH_PERIOD_NS;
    char text[128];
    uint64_t newest_pid =
        reading_at(file_read_and_close(open("/proc/loadavg", O_RDONLY | O_CLOEXEC), text, sizeof text), 4);
    /* A process has its pid a moment before it is listed, so a change is followed by two searches. */
    bool has_changed = newest_pid <= 1 || newest_pid != descendants->newest_pid;
    if (!has_changed && descendants->is_settled && now_ns - descendants->searched_ns < MAX_SEARCH_PERIOD_NS)
        return;
    int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    search_all(descendants, own, now_ns);
    descendants->next_search_ns += (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * SEARCH_PARTS;
    descendants->searched_ns = now_ns;
    descendants->newest_pid = newest_pid;
    descendants->is_settled = !has_changed;
}

static bool has_python_thread(const struct sampled_process *process) {
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].python.state)
            return true;
    return false;
}

/* A process may be found before its exec, or before Python has started. So one with no Python is opened again, at
 * growing intervals. Those have no limit if it is forbidden, since Yama and SELinux log every refusal. */
static void find_python(struct descendant *descendant, int64_t now_ns) {
    struct sampled_process *process = &descendant->process;
    int64_t interval_ns =
        min_ns((descendant->opened_ns - descendant->found_ns) / 2, descendant->is_forbidden ? INT64_MAX : 5 * SECOND);
    if (!python_build.minor || has_python_thread(process) || now_ns - descendant->opened_ns < interval_ns)
        return;
    descendant->opened_ns = now_ns;
    target_reopen_memory(&process->target);
    descendant->is_forbidden = process->target.memory < 0 && (errno == EACCES || errno == EPERM);
    if (descendant->is_forbidden && parent_of(&process->target) >= 0)
        SAMPLER_NOTE("child_stacks", "some child processes have no stacks: reading their memory is not allowed, as by "
                                     "Yama's ptrace_scope or after a change of user");
    if (!interpreter_open(&process->interpreter, &process->target))
        return;
    process->is_python_list_stale = true;
    for (size_t i = 0; i < process->thread_count; i++)
        process->threads[i].is_read = false;
}

void descendants_look(struct descendants *descendants, struct sampled_process *parent, const struct look *look) {
    if (parent->target.folder < 0)
        return;
    search_if_due(descendants, parent, look->now_ns);
    for (size_t visits = 0, busy = 0; visits < descendants->count && visits < MAX_VISITS && busy < MAX_BUSY_VISITS;
         visits++) {
        struct descendant *descendant = descendants->items[descendants->turn++ % descendants->count];
        find_python(descendant, look->now_ns);
        busy += look_at_process(&descendant->process, look);
    }
}

void descendants_flush(struct descendants *descendants, int64_t before_ns) {
    for (size_t i = 0; i < descendants->count; i++)
        threads_flush(&descendants->items[i]->process, before_ns);
}

void descendants_close(struct descendants *descendants) {
    while (descendants->count)
        drop(descendants, descendants->count - 1);
}
