/* Builds the host's side of the graph: which call follows which, and which waited for a batch or for a slot in the
 * launch queue. */
#include "base/alloc.h"
#include "replay/graph.h"

enum {
    SWITCH_SUBMISSIONS = 5, /* fewer submissions by another thread may be chance */
    MIN_FULL_DEPTH = 128,   /* CUDA's queue holds about a thousand launches */
    MIN_SLOW_CALLS = 10,
    SLOW_FACTOR = 3, /* a launch that waited for a slot takes this many times as long as one that did not */
};

struct thread {
    uint32_t last;        /* its last call */
    uint32_t submissions; /* by all threads, up to that call */
};

/* A thread that made no call while another submitted work was waiting for it, as Python waits for autograd. */
static bool waited_for_thread(const struct call *call, const struct call *other, uint32_t submissions) {
    bool inherits = (call->flags | other->flags) & CALL_INHERITED_STACK;
    return other->end_ns <= call->start_ns && submissions >= (inherits ? 1 : SWITCH_SUBMISSIONS);
}

void graph_link_threads(struct graph *graph) {
    const struct window *window = graph->window;
    const struct call *calls = window->events.calls.items;
    struct idmap ids = {0};
    ARRAY(struct thread) threads = {0};
    uint32_t submissions = 0, submitter = NO_INDEX; /* the thread that made the last submission */
    for (uint32_t i = 0; i < window->events.calls.count; i++) {
        uint32_t thread = idmap_row(&ids, calls[i].thread, threads.count);
        if (thread == threads.count)
            array_push(&threads, (struct thread){.last = NO_INDEX});
        struct thread *own = array_at(&threads, thread);
        struct call_node *node = &graph->calls[i];
        node->previous = node->predecessor = own->last;
        if (submitter != NO_INDEX && submitter != thread) {
            uint32_t other = threads.items[submitter].last;
            uint32_t missed = own->last == NO_INDEX ? SWITCH_SUBMISSIONS : submissions - own->submissions;
            node->predecessor = waited_for_thread(&calls[i], &calls[other], missed) ? other : node->predecessor;
        }
        node->gap_ns =
            calls[i].start_ns - (node->predecessor == NO_INDEX ? graph->origin_ns : calls[node->predecessor].end_ns);
        if (call_submits_work(&calls[i])) {
            submissions++;
            submitter = thread;
        }
        *own = (struct thread){i, submissions};
    }
    array_free(&threads);
    idmap_free(&ids);
}

/* Workers that the job keeps waiting for are working flat out, so their batches come no sooner if the job asks sooner.
 * With a rare wait they are idle in between, and it stays an ordinary gap. */
void graph_find_loader_waits(struct graph *graph) {
    enum { MIN_WAITS = 3, MAX_STEPS_A_WAIT = 8 };
    const struct window *window = graph->window;
    size_t waits = 0;
    uint32_t last_call = NO_INDEX;
    array_each(part, &window->activities) {
        if (activity_awaits_loader(part->activity) && part->call != last_call) {
            waits++;
            last_call = part->call;
        }
    }
    if (waits < MAX(MIN_WAITS, window->steps.count / MAX_STEPS_A_WAIT))
        return;
    array_each(part, &window->activities) {
        struct call_node *node = &graph->calls[part->call];
        if (activity_awaits_loader(part->activity)) {
            node->gap_ns = MAX(node->gap_ns - part->ns, 0);
            node->batch_ready_ns = window->events.calls.items[part->call].start_ns - graph->origin_ns;
        }
    }
}

static bool takes_slot(const struct graph *graph, size_t call) {
    enum call_kind kind = graph->window->events.calls.items[call].kind;
    return graph->calls[call].blocking == BLOCKS_NOT &&
           (graph->window->call_facts[call].op_count || kind == CALL_EVENT_RECORD || kind == CALL_STREAM_WAIT);
}

/* The launch queue. It has an entry for each submission, which is the index of its last op. For each call, `before`
 * counts the entries that preceded it, and `depths` those of them that had not ended when it returned. */
struct queue {
    ARRAY(uint32_t) entries;
    uint32_t *before, *depths, peak;
};

static bool share_a_graph(const struct op *a, const struct op *b) {
    return a->call.kind == CALL_GRAPH_LAUNCH && a->call.start_ns == b->call.start_ns;
}

static struct queue measure_queue(const struct window *window) {
    const struct op *ops = window->events.ops.items;
    size_t count = window->events.calls.count, next = 0, ended = 0;
    struct queue queue = {.before = xcalloc(count + 1, sizeof(uint32_t)),
                          .depths = xcalloc(count + 1, sizeof(uint32_t))};
    for (size_t i = 0; i < count; i++) {
        for (; next < window->events.ops.count && window->op_facts[window->launch_order[next]].calls_before <= i;
             next++) {
            uint32_t op = window->launch_order[next];
            if (queue.entries.count && share_a_graph(&ops[op], &ops[*array_last(&queue.entries)]))
                *array_last(&queue.entries) = op;
            else
                array_push(&queue.entries, op);
        }
        while (ended < queue.entries.count &&
               ops[queue.entries.items[ended]].end_ns <= window->events.calls.items[i].end_ns)
            ended++;
        queue.before[i] = (uint32_t)queue.entries.count;
        queue.depths[i] = (uint32_t)(queue.entries.count - MIN(ended, queue.entries.count));
        queue.peak = MAX(queue.peak, queue.depths[i]);
    }
    return queue;
}

static bool waited_for_slot(const struct graph *graph, const struct queue *queue, size_t call, int64_t unblocked_ns) {
    return takes_slot(graph, call) && queue->depths[call] >= queue->peak - queue->peak / 8 &&
           graph->calls[call].own_ns / SLOW_FACTOR > unblocked_ns;
}

void graph_find_back_pressure(struct graph *graph, int64_t early_launch_ns) {
    size_t count = graph->window->events.calls.count, slow_launches = 0;
    struct queue queue = measure_queue(graph->window);
    /* If the queue is always full, even the median launch waited, so an early launch shows the usual duration. */
    int64_t unblocked_ns =
        early_launch_ns == UNKNOWN ? graph->launch_call_ns : MIN(graph->launch_call_ns, early_launch_ns);
    for (size_t i = 0; i < count; i++)
        slow_launches += waited_for_slot(graph, &queue, i, unblocked_ns);

    if (queue.peak >= MIN_FULL_DEPTH && slow_launches >= MIN_SLOW_CALLS) {
        graph->queue_depth = queue.peak;
        graph->launch_call_ns =
            graph->launch_call_ns / SLOW_FACTOR > unblocked_ns ? unblocked_ns : graph->launch_call_ns;
        for (size_t i = 0; i < count; i++) {
            if (waited_for_slot(graph, &queue, i, unblocked_ns))
                graph->calls[i].own_ns = graph->launch_call_ns;
            if (takes_slot(graph, i) && queue.before[i] > queue.peak)
                graph->calls[i].frees_slot = queue.entries.items[queue.before[i] - queue.peak - 1];
        }
    }
    array_free(&queue.entries);
    free(queue.before);
    free(queue.depths);
}
