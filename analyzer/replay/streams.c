/* Builds the device's side of the graph: which ops each op and each sync waited for. Where the trace does not say which
 * stream or event a wait names, an edge is inferred if a wait was asked for and the times allow it. */
#include "base/alloc.h"
#include "base/time_sort.h"
#include "replay/graph.h"
#include "replay/handles.h"

enum { MAX_STREAMS_AWAITED = 64, MAX_CANDIDATES = 16 };

struct stream {
    uint32_t last_op; /* so far */
    uint32_t waits;   /* the builder's count of waits on unknown events, at that op */
};

struct op_end {
    int64_t ns;
    uint32_t op;
};

struct builder {
    struct graph *graph;
    const struct op *ops;
    struct handles handles;
    struct idmap stream_ids, last_copies;
    ARRAY(struct stream) streams;
    uint32_t waits;
    ARRAY(struct op_end) by_end; /* in order of time */
    bool *linked;                /* by op */
    uint32_t last_op;            /* the last that was linked, or NO_INDEX */
    uint32_t first_unsynced;     /* the first blocker that no sync of a whole device has waited for */
    uint32_t *runs;              /* by call: the index + 1 of the call that is its host function's run */
};

static void await(struct builder *builder, struct waits *waits, uint32_t op) {
    waits->first = waits->count++ ? waits->first : (uint32_t)builder->graph->awaited.count;
    array_push(&builder->graph->awaited, op);
}

/* Returns the op that ended last between these times, of those submitted so far; or NO_INDEX. */
static uint32_t last_to_end(const struct builder *builder, int64_t from_ns, int64_t to_ns) {
    const struct op_end *ends = builder->by_end.items;
    size_t count = array_count_until(&builder->by_end, ns, to_ns);
    for (size_t i = count; i-- > 0 && count - i <= MAX_CANDIDATES && ends[i].ns >= from_ns;)
        if (builder->linked[ends[i].op])
            return ends[i].op;
    return NO_INDEX;
}

/* Adds a wait for each stream that was idle by this time, except `own`. Returns when the last of them ended. */
static int64_t await_idle_streams(struct builder *builder, struct waits *waits, int64_t by_ns,
                                  const struct stream *own) {
    int64_t done_ns = 0;
    for (size_t i = 0; i < MIN(builder->streams.count, MAX_STREAMS_AWAITED); i++) {
        const struct stream *stream = &builder->streams.items[i];
        if (stream != own && builder->ops[stream->last_op].end_ns <= by_ns) {
            await(builder, waits, stream->last_op);
            done_ns = MAX(done_ns, builder->ops[stream->last_op].end_ns);
        }
    }
    return done_ns;
}

/* Adds a wait for each pending op that had ended by this time, except `own`. Returns when the last of them ended. */
static int64_t await_named(struct builder *builder, struct waits *waits, int64_t by_ns,
                           const struct pending_ops *pending, uint32_t own) {
    int64_t done_ns = 0;
    for (const uint32_t *op = pending->ops; op < pending->ops + pending->count; op++) {
        int64_t end_ns = graph_end_ns(builder->graph, *op);
        if (*op != own && end_ns <= by_ns + MAX_RESPONSE_NS) {
            await(builder, waits, *op);
            done_ns = MAX(done_ns, MIN(end_ns, by_ns));
        }
    }
    return done_ns;
}

/* Adds a wait for each blocker that had ended by this time, for a sync with no stream. Returns when the last ended. */
static int64_t await_blockers(struct builder *builder, struct waits *waits, int64_t by_ns) {
    const struct graph *graph = builder->graph;
    int64_t done_ns = 0;
    for (; builder->first_unsynced < graph->blockers.count; builder->first_unsynced++) {
        const struct blocker_node *blocker = &graph->blockers.items[builder->first_unsynced];
        if (blocker->end_ns > by_ns)
            break;
        await(builder, waits, (uint32_t)graph->window->events.ops.count + builder->first_unsynced);
        done_ns = MAX(done_ns, blocker->end_ns);
    }
    return done_ns;
}

/* Returns the last blocker that was not yet marked, or NULL. The caller gives it any delay that has no other cause. */
static struct blocker_node *mark_blockers_awaited(const struct builder *builder, struct waits waits) {
    struct blocker_node *found = NULL;
    for (uint32_t i = 0; i < waits.count; i++) {
        struct blocker_node *blocker = graph_blocker(builder->graph, builder->graph->awaited.items[waits.first + i]);
        if (blocker && !blocker->was_awaited) {
            blocker->was_awaited = true;
            found = blocker;
        }
    }
    return found;
}

static void link_sync(struct builder *builder, const struct call *call, struct call_node *node) {
    const struct pending_ops *named = call->kind == CALL_SYNC ? handles_pending_ops(&builder->handles, call) : NULL;
    int64_t done_ns = named ? await_named(builder, &node->waits, call->end_ns, named, NO_INDEX)
                            : await_idle_streams(builder, &node->waits, call->end_ns, NULL);
    int64_t blockers_ns = named ? 0 : await_blockers(builder, &node->waits, call->end_ns);
    done_ns = MAX(MAX(done_ns, blockers_ns), call->start_ns);
    /* An event may precede its stream's last op, and the default stream waits for other streams. */
    uint32_t last = call->kind == CALL_SYNC ? last_to_end(builder, done_ns + 1, call->end_ns) : NO_INDEX;
    if (last != NO_INDEX && call->end_ns - done_ns > MAX_RESPONSE_NS) {
        await(builder, &node->waits, last);
        done_ns = builder->ops[last].end_ns;
    }
    struct blocker_node *blocker = call->kind == CALL_SYNC ? mark_blockers_awaited(builder, node->waits) : NULL;
    if (blocker && !blocker->is_timed && call->end_ns - done_ns > MAX_RESPONSE_NS)
        blocker->end_ns = done_ns = call->end_ns;
    node->blocking = BLOCKS_ON_OTHERS;
    node->own_ns = call->end_ns - done_ns;
}

/* Copies in one direction share an engine. */
static int64_t await_engine(struct builder *builder, uint32_t index) {
    const struct op *op = &builder->ops[index];
    if (!op_is_host_copy(op))
        return 0;
    uint32_t *last = idmap_slot(&builder->last_copies, idmap_pair((uint32_t)op->device, op->direction));
    uint32_t before = *last - 1;
    *last = index + 1;
    if (before == NO_INDEX || builder->ops[before].stream == op->stream || builder->ops[before].end_ns > op->start_ns)
        return 0;
    await(builder, &builder->graph->ops[index].waits, before);
    return builder->ops[before].end_ns;
}

static int64_t follow_handles(struct builder *builder, uint32_t index) {
    const struct window *window = builder->graph->window;
    struct op_node *node = &builder->graph->ops[index];
    if (window->op_facts[index].call == NO_INDEX)
        return 0;
    const struct call *call = &window->events.calls.items[window->op_facts[index].call];
    const struct pending_ops *named = handles_pending_ops(&builder->handles, call);
    int64_t done_ns =
        named ? await_named(builder, &node->waits, builder->ops[index].start_ns, named, node->previous) : 0;
    handles_launch(&builder->handles, call, index);
    return done_ns;
}

static void link_op(struct builder *builder, uint32_t index) {
    const struct op *op = &builder->ops[index];
    struct op_node *node = &builder->graph->ops[index];
    uint32_t row =
        idmap_row(&builder->stream_ids, idmap_pair((uint32_t)op->device, op->stream), builder->streams.count);
    if (row == builder->streams.count)
        array_push(&builder->streams, (struct stream){.last_op = NO_INDEX});
    struct stream *stream = array_at(&builder->streams, row);
    node->previous = stream->last_op;

    int64_t ready_ns = await_engine(builder, index), named_ns = follow_handles(builder, index);
    ready_ns = MAX(MAX(ready_ns, named_ns), stream->last_op == NO_INDEX ? 0 : builder->ops[stream->last_op].end_ns);
    bool in_graph = op->call.kind == CALL_GRAPH_LAUNCH;
    if (stream->waits != builder->waits || in_graph) {
        int64_t idle_ns = await_idle_streams(builder, &node->waits, op->start_ns, stream);
        ready_ns = MAX(ready_ns, idle_ns);
    }
    /* An op that could have started long before, and did so just as another ended, was waiting for that one. */
    struct blocker_node *blocker = mark_blockers_awaited(builder, node->waits);
    if (op->start_ns - MAX(ready_ns, op->call.end_ns) > MAX_RESPONSE_NS) {
        uint32_t last = last_to_end(builder, op->start_ns - MAX_RESPONSE_NS, op->start_ns);
        if (last != NO_INDEX)
            await(builder, &node->waits, last);
        else if (blocker)
            blocker->end_ns = op->start_ns;
    }
    builder->last_op = index;
    *stream = (struct stream){index, builder->waits};
    builder->waits += in_graph; /* what follows a graph waits for all its branches */
    builder->linked[index] = true;
}

/* Where the trace does not name a blocker's stream, it is taken to be that of the last op. */
static void link_blocker(struct builder *builder, uint32_t index) {
    struct graph *graph = builder->graph;
    const struct window *window = graph->window;
    struct call call = window->events.calls.items[index];
    uint32_t last_call = builder->last_op == NO_INDEX ? NO_INDEX : window->op_facts[builder->last_op].call;
    if (!call.stream && last_call != NO_INDEX)
        call.stream = window->events.calls.items[last_call].stream;
    if (call.kind == CALL_VALUE_WAIT)
        handles_wait(&builder->handles, &call);

    struct blocker_node blocker = {.call = index, .is_timed = builder->runs[index]};
    const struct pending_ops *before = handles_pending_ops(&builder->handles, &call);
    int64_t ready_ns = before ? await_named(builder, &blocker.waits, EVENT_VALUE_MAX, before, NO_INDEX) : 0;
    blocker.ready_ns = MAX(ready_ns, call.end_ns);
    blocker.end_ns =
        MAX(blocker.ready_ns, blocker.is_timed ? window->events.calls.items[builder->runs[index] - 1].end_ns : 0);
    graph->calls[index].blocker = (uint32_t)graph->blockers.count;
    handles_launch(&builder->handles, &call, (uint32_t)(window->events.ops.count + graph->blockers.count));
    array_push(&graph->blockers, blocker);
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

static void link_call(struct builder *builder, size_t index) {
    const struct call *call = &builder->graph->window->events.calls.items[index];
    if (call->flags & CALL_CAPTURED)
        return;
    if (call->kind == CALL_SYNC || call->kind == CALL_FREE)
        link_sync(builder, call, &builder->graph->calls[index]);
    else if (call->kind == CALL_EVENT_RECORD)
        handles_record(&builder->handles, call);
    else if (call->kind == CALL_STREAM_WAIT)
        builder->waits += !handles_wait(&builder->handles, call);
    else if (call_blocks_stream(call))
        link_blocker(builder, (uint32_t)index);
}

void graph_link_streams(struct graph *graph) {
    const struct window *window = graph->window;
    size_t count = window->events.ops.count, next = 0;
    struct builder builder = {
        .graph = graph,
        .ops = window->events.ops.items,
        .linked = xcalloc(count + 1, sizeof(bool)),
        .last_op = NO_INDEX,
        .runs = find_runs(window),
    };
    for (uint32_t i = 0; i < count; i++)
        array_push(&builder.by_end, (struct op_end){builder.ops[i].end_ns, i});
    array_sort_by_time(&builder.by_end, ns);

    for (size_t begun = 0; begun <= window->events.calls.count; begun++) {
        if (begun)
            link_call(&builder, begun - 1);
        for (; next < count && window->op_facts[window->launch_order[next]].calls_before == begun; next++)
            link_op(&builder, window->launch_order[next]);
    }
    handles_free(&builder.handles);
    idmap_free(&builder.stream_ids);
    idmap_free(&builder.last_copies);
    array_free(&builder.streams);
    array_free(&builder.by_end);
    free(builder.linked);
    free(builder.runs);
}
