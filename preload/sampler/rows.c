#include "rows.h"

#include "../record/queue.h"

/* A row grows back over at most this much time, which bounds the rows that one look can give. */
static const int64_t MAX_UNSAMPLED_NS = 5 * SECOND;

static uint64_t begun;

uint64_t rows_begun(void) {
    return begun;
}

static bool is_on_cpu_or_unknown(uint64_t state) {
    return state <= TRACE_THREAD_WAITS_FOR_CPU;
}

/* Queues the first part of the row, and leaves the rest open. */
static void cut(struct trace_stack_sample *open, uint64_t duration_ns) {
    struct trace_stack_sample part = *open;
    part.duration_ns = duration_ns;
    QUEUE_PUSH(queue_self(), TRACE_STACK_SAMPLES, &part);
    open->start_ns += duration_ns;
    open->duration_ns -= duration_ns;
    open->flags = is_on_cpu_or_unknown(open->state) ? 0 : TRACE_SAMPLE_CONTINUES;
}

void rows_flush(struct trace_stack_sample *open) {
    if (open->duration_ns)
        cut(open, open->duration_ns);
}

static bool is_alike(const struct trace_stack_sample *a, const struct trace_stack_sample *b) {
    return a->state == b->state && a->python_stack == b->python_stack && a->native_stack == b->native_stack &&
           a->gil_holder == b->gil_holder && a->name == b->name;
}

void rows_add(struct trace_stack_sample *open, struct trace_stack_sample look, bool has_run) {
    int64_t open_end_ns = (int64_t)(open->start_ns + open->duration_ns),
            end_ns = (int64_t)(look.start_ns + look.duration_ns);
    bool is_same = open->thread && is_alike(open, &look);
    int64_t start_ns =
        max_ns(max_ns(is_same && !has_run ? 0 : (int64_t)look.start_ns, end_ns - MAX_UNSAMPLED_NS), open_end_ns);
    if (end_ns <= start_ns)
        return;
    if (!is_same || start_ns > open_end_ns || (has_run && !is_on_cpu_or_unknown(look.state))) {
        look.flags = open->thread && !has_run ? TRACE_SAMPLE_CONTINUES : 0;
        look.start_ns = start_ns;
        rows_flush(open);
        *open = look;
        begun++;
    }
    open->duration_ns = end_ns - open->start_ns;
    /* Cuts fall on whole seconds, so the rows of threads that stay blocked are alike, and compress well. */
    while (open->duration_ns > (uint64_t)SECOND)
        cut(open, SECOND - open->start_ns % SECOND);
}
