/* The device's side of the graph: which ops each op and each sync waited for. Where the trace does not say which stream
 * or event a wait names, an edge is inferred where a wait was asked for and the times allow it. */
#include "analysis/analysis.h"
#include "base/alloc.h"
#include "replay/graph.h"
#include "replay/handles.h"

enum { MAX_STREAMS_AWAITED = 64, MAX_CANDIDATES = 16 };

struct stream {
    uint32_t tail;  /* its last op so far */
    uint32_t waits; /* how many with no names had been asked for, on any stream, by then */
};

struct linker {
    struct graph *graph;
    const struct op *ops;
    struct handles handles;
    struct idmap stream_ids, last_copies;
    ARRAY(struct stream) streams;
    uint32_t waits;
    uint32_t *by_end;        /* ops */
    bool *linked;            /* by op */
    uint32_t last_op;        /* to be linked, or NO_INDEX */
    uint32_t first_unsynced; /* the first hold that no sync of a whole device has waited for */
    uint32_t *runs;          /* by call: the one that is the run of its host function, + 1 */
};

static void await(struct linker *linker, struct waits *waits, uint32_t op) {
    waits->first = waits->count++ ? waits->first : (uint32_t)linker->graph->awaited.count;
    array_push(&linker->graph->awaited, op);
}

/* Of the ops submitted so far, the last to end within these times; or NO_INDEX. */
static uint32_t last_to_end(const struct linker *linker, int64_t from_ns, int64_t to_ns) {
    size_t low = 0, high = linker->graph->window->events.ops.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (linker->ops[linker->by_end[middle]].end_ns <= to_ns)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i-- > 0 && low - i <= MAX_CANDIDATES && linker->ops[linker->by_end[i]].end_ns >= from_ns;)
        if (linker->linked[linker->by_end[i]])
            return linker->by_end[i];
    return NO_INDEX;
}

/* Awaits each stream that had run dry by this time, but for one. Returns when the last did. */
static int64_t await_drained(struct linker *linker, struct waits *waits, int64_t by_ns, const struct stream *own) {
    int64_t done_ns = 0;
    for (size_t i = 0; i < MIN(linker->streams.count, MAX_STREAMS_AWAITED); i++) {
        const struct stream *stream = &linker->streams.items[i];
        if (stream != own && linker->ops[stream->tail].end_ns <= by_ns) {
            await(linker, waits, stream->tail);
            done_ns = MAX(done_ns, linker->ops[stream->tail].end_ns);
        }
    }
    return done_ns;
}

/* Likewise for the ops that the trace names, but for one. */
static int64_t await_named(struct linker *linker, struct waits *waits, int64_t by_ns, const struct frontier *frontier,
                           uint32_t own) {
    int64_t done_ns = 0;
    for (const uint32_t *op = frontier->ops; op < frontier->ops + frontier->count; op++) {
        int64_t end_ns = graph_end_ns(linker->graph, *op);
        if (*op != own && end_ns <= by_ns + PROMPT_NS) {
            await(linker, waits, *op);
            done_ns = MAX(done_ns, MIN(end_ns, by_ns));
        }
    }
    return done_ns;
}

/* Awaits the holds that had ended by this time, for a sync that names no stream. Returns when the last did. */
static int64_t await_holds(struct linker *linker, struct waits *waits, int64_t by_ns) {
    const struct graph *graph = linker->graph;
    int64_t done_ns = 0;
    for (; linker->first_unsynced < graph->holds.count; linker->first_unsynced++) {
        const struct hold_node *hold = &graph->holds.items[linker->first_unsynced];
        if (hold->end_ns > by_ns)
            break;
        await(linker, waits, (uint32_t)graph->window->events.ops.count + linker->first_unsynced);
        done_ns = MAX(done_ns, hold->end_ns);
    }
    return done_ns;
}

/* The last of these holds that nothing had waited for yet, or NULL. A delay that nothing else explains is that one's.
 */
static struct hold_node *first_to_await(const struct linker *linker, struct waits waits) {
    struct hold_node *fresh = NULL;
    for (uint32_t i = 0; i < waits.count; i++) {
        struct hold_node *hold = graph_hold(linker->graph, linker->graph->awaited.items[waits.first + i]);
        if (hold && !hold->was_awaited) {
            hold->was_awaited = true;
            fresh = hold;
        }
    }
    return fresh;
}

static void link_sync(struct linker *linker, const struct call *call, struct call_node *node) {
    const struct frontier *named = call->kind == CALL_SYNC ? handles_frontier(&linker->handles, call) : NULL;
    int64_t done_ns = named ? await_named(linker, &node->waits, call->end_ns, named, NO_INDEX)
                            : await_drained(linker, &node->waits, call->end_ns, NULL);
    int64_t holds_ns = named ? 0 : await_holds(linker, &node->waits, call->end_ns);
    done_ns = MAX(MAX(done_ns, holds_ns), call->start_ns);
    /* An event may lie behind the tail of its stream, and the default stream waits for others. */
    uint32_t last = call->kind == CALL_SYNC ? last_to_end(linker, done_ns + 1, call->end_ns) : NO_INDEX;
    if (last != NO_INDEX && call->end_ns - done_ns > PROMPT_NS) {
        await(linker, &node->waits, last);
        done_ns = linker->ops[last].end_ns;
    }
    struct hold_node *hold = call->kind == CALL_SYNC ? first_to_await(linker, node->waits) : NULL;
    if (hold && !hold->is_timed && call->end_ns - done_ns > PROMPT_NS)
        hold->end_ns = done_ns = call->end_ns;
    node->blocking = BLOCKS_ON_OTHERS;
    node->own_ns = call->end_ns - done_ns;
}

/* Copies in one direction share an engine. */
static int64_t await_engine(struct linker *linker, uint32_t index) {
    const struct op *op = &linker->ops[index];
    if (op->kind != OP_COPY || (op->direction != DIRECTION_HTOD && op->direction != DIRECTION_DTOH))
        return 0;
    uint32_t *last = idmap_slot(&linker->last_copies, idmap_pair((uint32_t)op->device, op->direction));
    uint32_t before = *last - 1;
    *last = index + 1;
    if (before == NO_INDEX || linker->ops[before].stream == op->stream || linker->ops[before].end_ns > op->start_ns)
        return 0;
    await(linker, &linker->graph->ops[index].waits, before);
    return linker->ops[before].end_ns;
}

static int64_t follow_handles(struct linker *linker, uint32_t index) {
    const struct window *window = linker->graph->window;
    struct op_node *node = &linker->graph->ops[index];
    if (window->ops[index].call == NO_INDEX)
        return 0;
    const struct call *call = &window->events.calls.items[window->ops[index].call];
    const struct frontier *named = handles_frontier(&linker->handles, call);
    int64_t done_ns = named ? await_named(linker, &node->waits, linker->ops[index].start_ns, named, node->previous) : 0;
    handles_launch(&linker->handles, call, index);
    return done_ns;
}

static void link_op(struct linker *linker, uint32_t index) {
    const struct op *op = &linker->ops[index];
    struct op_node *node = &linker->graph->ops[index];
    uint32_t *id = idmap_slot(&linker->stream_ids, idmap_pair((uint32_t)op->device, op->stream));
    if (!*id) {
        array_push(&linker->streams, (struct stream){.tail = NO_INDEX});
        *id = (uint32_t)linker->streams.count;
    }
    struct stream *stream = array_at(&linker->streams, *id - 1);
    node->previous = stream->tail;

    int64_t ready_ns = await_engine(linker, index), named_ns = follow_handles(linker, index);
    ready_ns = MAX(MAX(ready_ns, named_ns), stream->tail == NO_INDEX ? 0 : linker->ops[stream->tail].end_ns);
    bool in_graph = op->call.kind == CALL_GRAPH_LAUNCH;
    if (stream->waits != linker->waits || in_graph) {
        int64_t drained_ns = await_drained(linker, &node->waits, op->start_ns, stream);
        ready_ns = MAX(ready_ns, drained_ns);
    }
    /* An op that could have started long before, and did so just as another ended, was waiting for that one. */
    struct hold_node *hold = first_to_await(linker, node->waits);
    if (op->start_ns - MAX(ready_ns, op->call.end_ns) > PROMPT_NS) {
        uint32_t last = last_to_end(linker, op->start_ns - PROMPT_NS, op->start_ns);
        if (last != NO_INDEX)
            await(linker, &node->waits, last);
        else if (hold)
            hold->end_ns = op->start_ns;
    }
    linker->last_op = index;
    *stream = (struct stream){index, linker->waits};
    linker->waits += in_graph; /* what follows a graph waits for all its branches */
    linker->linked[index] = true;
}

/* Where the trace does not name a hold's stream, it is taken to be that of the last op. */
static void link_hold(struct linker *linker, uint32_t index) {
    struct graph *graph = linker->graph;
    const struct window *window = graph->window;
    struct call call = window->events.calls.items[index];
    uint32_t last_call = linker->last_op == NO_INDEX ? NO_INDEX : window->ops[linker->last_op].call;
    if (!call.stream && last_call != NO_INDEX)
        call.stream = window->events.calls.items[last_call].stream;
    if (call.kind == CALL_VALUE_WAIT)
        handles_wait(&linker->handles, &call);

    struct hold_node hold = {.call = index, .is_timed = linker->runs[index]};
    const struct frontier *before = handles_frontier(&linker->handles, &call);
    int64_t ready_ns = before ? await_named(linker, &hold.waits, EVENT_VALUE_MAX, before, NO_INDEX) : 0;
    hold.ready_ns = MAX(ready_ns, call.end_ns);
    hold.end_ns = MAX(hold.ready_ns, hold.is_timed ? window->events.calls.items[linker->runs[index] - 1].end_ns : 0);
    graph->calls[index].hold = (uint32_t)graph->holds.count;
    handles_launch(&linker->handles, &call, (uint32_t)(window->events.ops.count + graph->holds.count));
    array_push(&graph->holds, hold);
}

static uint32_t *find_runs(const struct window *window) {
    uint32_t *runs = xcalloc(window->events.calls.count + 1, sizeof *runs);
    struct idmap queued = {0}; /* by object: the call + 1 */
    for (uint32_t i = 0; i < window->events.calls.count; i++) {
        const struct call *call = &window->events.calls.items[i];
        if (call->kind == CALL_HOST_FUNCTION && call->object)
            *idmap_slot(&queued, call->object) = i + 1;
        uint32_t queuer = call->kind == CALL_HOST_RUN ? idmap_take(&queued, call->object) : 0;
        if (queuer)
            runs[queuer - 1] = i + 1;
    }
    idmap_free(&queued);
    return runs;
}

static void link_call(struct linker *linker, size_t index) {
    const struct call *call = &linker->graph->window->events.calls.items[index];
    if (call->flags & CALL_CAPTURED)
        return;
    if (call->kind == CALL_SYNC || call->kind == CALL_FREE)
        link_sync(linker, call, &linker->graph->calls[index]);
    else if (call->kind == CALL_EVENT_RECORD)
        handles_record(&linker->handles, call);
    else if (call->kind == CALL_STREAM_WAIT)
        linker->waits += !handles_wait(&linker->handles, call);
    else if (call_holds_stream(call))
        link_hold(linker, (uint32_t)index);
}

static int by_end(const void *left, const void *right, void *user_data) {
    const struct op *ops = user_data;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(ops[a].end_ns, ops[b].end_ns) ?: COMPARE(a, b);
}

void graph_link_streams(struct graph *graph) {
    const struct window *window = graph->window;
    size_t count = window->events.ops.count, next = 0;
    struct linker linker = {
        .graph = graph,
        .ops = window->events.ops.items,
        .by_end = xcalloc(count + 1, sizeof(uint32_t)),
        .linked = xcalloc(count + 1, sizeof(bool)),
        .last_op = NO_INDEX,
        .runs = find_runs(window),
    };
    for (uint32_t i = 0; i < count; i++)
        linker.by_end[i] = i;
    qsort_r(linker.by_end, count, sizeof *linker.by_end, by_end, (void *)linker.ops);

    for (size_t begun = 0; begun <= window->events.calls.count; begun++) {
        if (begun)
            link_call(&linker, begun - 1);
        for (; next < count && window->ops[window->launch_order[next]].calls_before == begun; next++)
            link_op(&linker, window->launch_order[next]);
    }
    handles_free(&linker.handles);
    idmap_free(&linker.stream_ids);
    idmap_free(&linker.last_copies);
    array_free(&linker.streams);
    free(linker.by_end);
    free(linker.linked);
    free(linker.runs);
}
