/* Merges a polling loop into one wait, as the shim does while it records. These formats do not say which event was
 * queried, and torch.profiler's does not give the result. So a loop is a run of queries from one stack, on a thread
 * that submits work, during whose last iteration some op ended. */
#include "import/loaded/recording.h"

#include <stdio.h>

#include "base/time_sort.h"
#include "knowledge/cuda_error.h"
#include "knowledge/cuda_function.h"

enum { MIN_QUERIES = 4 }; /* for a format that does not give the results */
static const int64_t MAX_PAUSE_NS = 2000000000;

struct thread {
    ARRAY(struct call *) run;
    bool submits_work;
};

struct loop_finder {
    struct recording *recording;
    ARRAY(int64_t) op_ends_ns; /* sorted */
};

static bool saw_an_op_end(const struct loop_finder *finder, const struct call *before, const struct call *last) {
    const int64_t *ends_ns = finder->op_ends_ns.items;
    size_t count = finder->op_ends_ns.count, next = partition_point(i, count, ends_ns[i] < before->start_ns);
    return next < count && ends_ns[next] <= last->end_ns;
}

/* The first query becomes the wait, and the others are nested in it. */
static void end_run(const struct loop_finder *finder, struct thread *thread) {
    struct call **run = thread->run.items;
    size_t count = thread->run.count;
    thread->run.count = 0;
    if (count < 2 || run[count - 1]->status)
        return;
    if (run[0]->status != CUDA_NOT_READY &&
        (count < MIN_QUERIES || !saw_an_op_end(finder, run[count - 2], run[count - 1])))
        return;
    struct trace *trace = finder->recording->trace;
    char name[64];
    snprintf(name, sizeof name, "%.50s" POLLING_SUFFIX, trace_text(trace, run[0]->name));
    run[0]->name = strtab_id(&trace->strings, name);
    run[0]->kind = CALL_SYNC;
    run[0]->status = 0;
    run[0]->end_ns = run[count - 1]->end_ns;
    for (size_t i = 1; i < count; i++)
        run[i]->flags |= CALL_NESTED;
}

/* PyTorch's allocators query events within operators, and do not wait for them. */
static bool may_be_polling(const struct trace *trace, const struct call *call) {
    uint32_t scope = call->origin.scope;
    if (call->kind != CALL_QUERY || (scope && stacks_location(&trace->stacks, scope)->kind == LOCATION_OPERATOR))
        return false;
    return api_has_trait(trace_text(trace, call->name), API_POLLS);
}

static bool continues(const struct thread *thread, const struct call *call) {
    const struct call *first = thread->run.items[0], *last = *array_last(&thread->run);
    bool has_succeeded = first->status == CUDA_NOT_READY && last->status != CUDA_NOT_READY;
    bool is_first_not_ready = call->status == CUDA_NOT_READY && first->status != CUDA_NOT_READY;
    return call->name == last->name && call->origin.python == last->origin.python &&
           call->origin.scope == last->origin.scope && call->start_ns - last->end_ns <= MAX_PAUSE_NS &&
           !has_succeeded && !is_first_not_ready;
}

void recording_merge_polling(struct recording *recording) {
    struct loop_finder finder = {recording, {0}};
    array_each(op, &recording->events.ops) {
        array_push(&finder.op_ends_ns, op->end_ns);
    }
    if (!finder.op_ends_ns.count)
        return;
    time_sort(finder.op_ends_ns.items, finder.op_ends_ns.count, sizeof(int64_t), 0);

    struct idmap ids = {0};
    ARRAY(struct thread) threads = {0};
    array_each(call, &recording->events.calls) {
        if (call->flags & CALL_NESTED)
            continue;
        struct thread *thread = array_at(&threads, idmap_row(&ids, call->thread, threads.count));
        thread->submits_work |= call->kind == CALL_LAUNCH || call->kind == CALL_GRAPH_LAUNCH || call->kind == CALL_COPY;
        bool polls = thread->submits_work && may_be_polling(recording->trace, call);
        if (thread->run.count && !(polls && continues(thread, call)))
            end_run(&finder, thread);
        if (polls)
            array_push(&thread->run, call);
    }
    array_each(thread, &threads) {
        end_run(&finder, thread);
        array_free(&thread->run);
    }
    array_free(&threads);
    array_free(&finder.op_ends_ns);
    idmap_free(&ids);
}
