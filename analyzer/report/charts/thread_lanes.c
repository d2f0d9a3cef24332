#include "report/charts/thread_lanes.h"

#include "analysis/threads/activity.h"

/* This is for the threads without calls, and again for those of workers. */
enum { MAX_LANES = 12 };

static struct sampled_thread *find(const struct thread_lanes *lanes, uint32_t child, uint32_t thread) {
    uint32_t position = idmap_get(&lanes->positions, idmap_pair(child, thread));
    return position ? &lanes->threads.items[position - 1] : NULL;
}

const struct sampled_thread *thread_lanes_find(const struct thread_lanes *lanes, uint32_t child, uint32_t thread) {
    return find(lanes, child, thread);
}

static int64_t time_within(struct interval time, int64_t start_ns, int64_t end_ns) {
    return MIN(end_ns, time.end_ns) - MAX(start_ns, time.start_ns);
}

static bool is_busy(enum thread_state state) {
    return state_computes(state) || state == STATE_WAITS_FOR_FILE;
}

static void add_sample(struct thread_lanes *lanes, const struct window *window, const struct stack_sample *sample,
                       int64_t ns) {
    uint32_t row = idmap_row(&lanes->positions, idmap_pair(sample->child, sample->thread), lanes->threads.count);
    struct sampled_thread *thread = array_at(&lanes->threads, row);
    thread->thread = sample->thread;
    thread->child = sample->child;
    if (sample->name || !thread->name)
        thread->name = trace_text(window->trace, sample->name);
    thread->has_python_stack |= sample->origin.python != 0;
    accumulate(&thread->busy_ns, is_busy(sample->state) ? ns : 0);
    accumulate(&thread->occupied_ns,
               sample->state == STATE_WAITS_FOR_LOCK || sample->state == STATE_WAITS_FOR_PIPE ? 0 : ns);
}

static void note_call(struct thread_lanes *lanes, uint32_t caller, int64_t ns) {
    struct sampled_thread *thread = ns >= 0 ? find(lanes, 0, caller) : NULL;
    if (thread)
        thread->has_calls = true;
}

static bool is_main_of_worker(const struct sampled_thread *thread) {
    return thread->child && thread->thread == thread->child;
}

/* A worker's other threads pass its results on, so a Python stack alone does not make them worth a lane. */
static bool only_waits(const struct sampled_thread *thread) {
    return !thread->busy_ns && !thread->holds_gil && !is_main_of_worker(thread) &&
           (thread->child || !thread->has_python_stack);
}

/* Python threads at work come before native ones, so that a spinning pool cannot take every lane. */
static int by_interest(const void *left, const void *right) {
    const struct sampled_thread *a = *(struct sampled_thread *const *)left, *b = *(struct sampled_thread *const *)right;
    int order = COMPARE(is_main_of_worker(b), is_main_of_worker(a)) ?: COMPARE(b->holds_gil, a->holds_gil);
    order = order ?: COMPARE(b->has_python_stack && b->busy_ns, a->has_python_stack && a->busy_ns);
    order = order ?: COMPARE(b->busy_ns, a->busy_ns);
    order = order ?: COMPARE(b->occupied_ns, a->occupied_ns);
    return order ?: COMPARE(a, b);
}

static void choose_lanes(struct thread_lanes *lanes) {
    ARRAY(struct sampled_thread *) candidates = {0};
    array_each(thread, &lanes->threads) {
        if (thread->has_calls)
            thread->has_lane = true;
        else if (only_waits(thread))
            lanes->waiting_threads++;
        else
            array_push(&candidates, thread);
    }
    array_sort(&candidates, by_interest);
    size_t own = 0, of_workers = 0;
    array_each(candidate, &candidates) {
        struct sampled_thread *thread = *candidate;
        thread->has_lane = (thread->child ? of_workers++ : own++) < MAX_LANES;
        lanes->surplus_threads += !thread->has_lane;
    }
    array_free(&candidates);
}

struct thread_lanes thread_lanes_of(const struct window *window, struct interval time) {
    struct thread_lanes lanes = {0};
    array_each(sample, &window->events.stack_samples) {
        int64_t ns = time_within(time, sample->start_ns, sample->end_ns);
        if (ns > 0)
            add_sample(&lanes, window, sample, ns);
    }
    if (!lanes.threads.count)
        return lanes;
    array_each(sample, &window->events.stack_samples) {
        struct sampled_thread *holder = sample->gil_holder ? find(&lanes, sample->child, sample->gil_holder) : NULL;
        if (holder && time_within(time, sample->start_ns, sample->end_ns) > 0)
            holder->holds_gil = true;
    }
    array_each(call, &window->events.calls) {
        note_call(&lanes, call->thread, time_within(time, call->start_ns, call->end_ns));
    }
    array_each(range, &window->events.ranges) {
        note_call(&lanes, range->thread, time_within(time, range->start_ns, range->end_ns));
    }
    choose_lanes(&lanes);
    return lanes;
}

void thread_lanes_free(struct thread_lanes *lanes) {
    array_free(&lanes->threads);
    idmap_free(&lanes->positions);
}
