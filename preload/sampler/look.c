#include "look.h"

#include "../record/health.h"
#include "../record/intern.h"
#include "../record/libraries.h"
#include "../stack/modules.h"
#include "../stack/native.h"
#include "rows.h"

enum { ATTEMPTS = 2, NATIVE_CACHE_SIZE = 64 };

static const int64_t MAX_DELAY_NS = MILLISECOND;

#define EACH_THREAD(thread, process)                                                                                \
    for (struct sampled_thread *thread = (process)->threads; thread < (process)->threads + (process)->thread_count; \
         thread++)

static bool is_sampled(const struct sampled_thread *thread) {
    return thread->owner == OWNER_JOB && !thread->task.has_ended;
}

static bool is_runnable(const struct sampled_thread *thread) {
    return thread->state.state == TRACE_THREAD_RUNNING;
}

static int64_t silent_since_ns(const struct look *look, const struct sampled_thread *thread) {
    for (size_t i = 0; look->launchers && i < look->launchers->count; i++)
        if (look->launchers->items[i].thread == thread->task.id)
            return look->launchers->items[i].silent_since_ns;
    return 0;
}

/* A thread that has been woken makes no progress while it waits for a CPU. That is worth a read for a launcher. */
static bool needs_reading(struct sampled_process *process, struct sampled_thread *thread, const struct look *look) {
    uint64_t progress = task_progress(&process->target, &thread->task);
    thread->has_run = !progress || progress != thread->progress || !thread->is_read;
    thread->progress = progress;
    if (thread->has_run || is_runnable(thread))
        return true;
    return silent_since_ns(look, thread) && task_is_runnable(&process->target, &thread->task);
}

/* A blocked thread's state and frames belong together only if it has not run between the two reads. Looking up new
 * code can outlast a short wait, so if it runs only then, its frames are confirmed as a running thread's are. */
static bool try_to_read(struct sampled_process *process, struct sampled_thread *thread, const struct look *look) {
    thread->state = task_state_read(&process->target, &thread->task);
    bool is_still = !is_runnable(thread) && thread->progress;
    bool is_copied = !thread->python.state || python_stack_copy(&process->interpreter, &thread->python);
    uint64_t progress = is_still ? task_progress(&process->target, &thread->task) : thread->progress;
    if (progress != thread->progress) {
        thread->progress = progress;
        thread->has_run = true;
        return false;
    }
    if (!thread->python.state) {
        thread->stack = (struct sampled_stack){0};
        return true;
    }
    if (!is_copied)
        return false;
    python_stack_look_up(&process->interpreter);
    is_still = is_still && task_progress(&process->target, &thread->task) == progress;
    if (!python_stack_check(&process->interpreter, &thread->python, is_still))
        return false;
    thread->stack = python_stack_accept(look->is_urgent);
    return true;
}

static void read_thread(struct sampled_process *process, struct sampled_thread *thread, const struct look *look) {
    for (int attempt = 0; attempt < ATTEMPTS && !thread->is_read && is_sampled(thread); attempt++)
        thread->is_read = try_to_read(process, thread, look);
    if (!is_sampled(thread))
        return;
    health.samples += thread->is_read && thread->stack.has_frames;
    health.torn_samples += !thread->is_read && thread->python.state;
}

static uint32_t native_frame_at(uintptr_t instruction) {
    static struct {
        uintptr_t instruction;
        uint32_t unloads, id;
    } cache[NATIVE_CACHE_SIZE];
    __typeof__(&cache[0]) entry = &cache[hash_add(0, instruction) % NATIVE_CACHE_SIZE];
    if (entry->instruction == instruction && entry->unloads == LOAD(libraries_unloads))
        return entry->id;
    entry->instruction = instruction;
    entry->unloads = LOAD(libraries_unloads);
    uintptr_t bias;
    uint32_t module = module_identify(instruction - 1, &bias);
    struct frame frame = {.address = instruction - bias, .module = module};
    return entry->id = module ? frame_intern_for_sample(&frame, true) : 0;
}

static pid_t thread_with_state(const struct sampled_process *process, uintptr_t state) {
    EACH_THREAD(thread, process) {
        if (state && thread->python.state == state)
            return thread->task.id;
    }
    return 0;
}

/* Python does not say which thread collects. It is the GIL's holder, until a finalizer or a callback lets another
 * thread in. That other thread goes from one instruction to the next for as long as the collection lasts. */
static void find_collector(struct sampled_process *process, struct gil gil, pid_t holder, bool follows_last_look) {
    enum { MAX_MOVES = 2 }; /* each may be to another collection */
    struct collection *collection = &process->collection;
    if (!gil.is_collecting) {
        *collection = (struct collection){0};
        return;
    }
    EACH_THREAD(thread, process) {
        if (is_sampled(thread) && thread->stack.is_in_finalizer) {
            collection->thread = thread->task.id;
            return;
        }
    }
    pid_t likely = follows_last_look && collection->thread ? collection->thread : gil.is_locked ? holder : 0;
    const struct sampled_thread *thread = threads_find(process, likely);
    if (thread && follows_last_look && collection->position) {
        int moves = collection->moves + (collection->position == thread->stack.position ? -1 : 1);
        collection->moves = moves >= 0 && moves <= 4 * MAX_MOVES ? moves : collection->moves;
    }
    collection->position = thread ? thread->stack.position : 0;
    collection->thread = collection->moves <= MAX_MOVES ? likely : 0;
}

static enum trace_thread_state state_of(struct sampled_process *process, struct sampled_thread *thread,
                                        int64_t now_ns) {
    if (interpreter_is_gil(&process->interpreter, thread->state.futex))
        return TRACE_THREAD_WAITS_FOR_GIL;
    if (!is_runnable(thread))
        return thread->state.state;
    if (thread->task.id == process->collection.thread)
        return TRACE_THREAD_COLLECTING;
    int64_t stalled_ns = thread->has_run ? 0 : now_ns - process->looked_ns;
    return task_waits_for_cpu(&process->target, &thread->task, &thread->cpu_waits, stalled_ns)
               ? TRACE_THREAD_WAITS_FOR_CPU
               : TRACE_THREAD_RUNNING;
}

static void add_row(struct sampled_process *process, struct sampled_thread *thread, const struct look *look,
                    pid_t holder) {
    int64_t start_ns =
        max_ns(silent_since_ns(look, thread) ?: look->since_ns, thread->missed_since_ns ?: process->looked_ns);
    thread->missed_since_ns = 0;
    bool has_native_frame =
        !thread->stack.id && thread->state.instruction && process->target.is_self && LOAD(native_stacks_enabled);
    struct trace_stack_sample row = {
        .start_ns = start_ns,
        .duration_ns = look->now_ns - start_ns,
        .thread = thread->task.id,
        .child = process->target.is_self ? 0 : process->target.pid,
        .name = thread->name,
        .state = state_of(process, thread, look->now_ns),
        .python_stack = thread->stack.id,
        .native_stack = has_native_frame ? native_frame_at(thread->state.instruction) : 0,
    };
    row.gil_holder = row.state == TRACE_THREAD_WAITS_FOR_GIL && holder != thread->task.id ? holder : 0;
    rows_add(&thread->open_row, row, thread->has_run);
}

/* The sampler may have lost its CPU since it found the silence, and have read what a thread did after its end. */
static bool came_too_late(const struct look *look) {
    return look->launchers && clock_now() - look->now_ns > MAX_DELAY_NS && launchers_have_called(look->launchers);
}

bool look_at_process(struct sampled_process *process, const struct look *look) {
    threads_update(process, look->now_ns);
    for (size_t i = 0; look->launchers && i < look->launchers->count; i++)
        threads_add_known(process, look->launchers->items[i].thread, look->now_ns);
    bool has_any_run = false, needs_gil = false;
    EACH_THREAD(thread, process) {
        thread->is_read = is_sampled(thread) && !needs_reading(process, thread, look);
        has_any_run |= is_sampled(thread) && !thread->is_read;
    }
    if (has_any_run || process->target.folder < 0)
        threads_update_python(process, look->now_ns);
    EACH_THREAD(thread, process) {
        if (is_sampled(thread) && !thread->is_read)
            read_thread(process, thread, look);
        needs_gil |= (thread->python.state && is_runnable(thread)) ||
                     interpreter_is_gil(&process->interpreter, thread->state.futex);
    }
    struct gil gil = needs_gil ? interpreter_read_gil(&process->interpreter) : (struct gil){0};
    if (came_too_late(look)) {
        EACH_THREAD(thread, process) {
            thread->is_read &= !thread->has_run;
        }
        return has_any_run;
    }
    pid_t holder = thread_with_state(process, gil.holder);
    find_collector(process, gil, holder, process->looked_ns >= look->since_ns);
    EACH_THREAD(thread, process) {
        if (!is_sampled(thread))
            continue;
        if (!thread->is_read) { /* its next good look stands for this time too */
            thread->missed_since_ns = thread->missed_since_ns ?: process->looked_ns;
            continue;
        }
        thread_update_name(process, thread, look->now_ns);
        add_row(process, thread, look, holder);
    }
    process->looked_ns = look->now_ns;
    return has_any_run;
}
