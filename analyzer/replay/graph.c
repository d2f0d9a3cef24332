#include "replay/graph.h"

#include "base/alloc.h"
#include "base/histogram.h"
#include "base/mean.h"

static const double MIN_BLOCKING_SHARE = 0.95; /* of kernels that end before their launch returns */
enum { MIN_BLOCKING_LAUNCHES = 10, OP_KIND_COUNT = OP_MEMSET + 1 };

static void measure_launches(struct graph *graph) {
    struct histogram durations = {0}, start_delays = {0};
    array_each(op, &graph->window->events.ops) {
        if (!(op->flags & OP_HAS_CALL) || op->call.kind != CALL_LAUNCH)
            continue;
        histogram_add(&durations, op->call.end_ns - op->call.start_ns);
        if (op->end_ns <= op->call.end_ns)
            histogram_add(&start_delays, MAX(op->start_ns - op->call.start_ns, 0));
    }
    graph->launches_block = start_delays.count >= MIN_BLOCKING_LAUNCHES &&
                            (double)start_delays.count >= MIN_BLOCKING_SHARE * (double)durations.count;
    graph->launch_call_ns = MAX(histogram_percentile(graph->launches_block ? &start_delays : &durations, 50), 0);
    histogram_free(&durations);
    histogram_free(&start_delays);
}

static bool blocks_its_call(const struct graph *graph, const struct op *op, const struct call *call) {
    if (op->start_ns > call->end_ns)
        return false;
    if (op->kind != OP_COPY)
        return graph->launches_block && call->kind == CALL_LAUNCH;
    return copy_blocks(op->direction, op->host_memory, op->bytes, call->flags);
}

/* Returns when the last of the op's dependencies ended. */
static int64_t dependencies_end_ns(const struct graph *graph, const struct op_node *node) {
    const struct op *ops = graph->window->events.ops.items;
    int64_t done_ns = node->previous == NO_INDEX ? 0 : ops[node->previous].end_ns;
    for (uint32_t i = 0; i < node->waits.count; i++)
        done_ns = MAX(done_ns, graph_end_ns(graph, graph->awaited.items[node->waits.first + i]));
    return done_ns;
}

static int64_t mean_ns(struct mean mean) {
    return mean.weight ? (int64_t)mean_of(mean) : 0;
}

/* These are means rather than medians, since a step's time is the sum of its delays. */
struct delays {
    struct mean latency[OP_KIND_COUNT], gap[2]; /* gaps outside graphs and inside */
};

static struct delays measure_delays(const struct graph *graph) {
    struct delays delays = {0};
    for (size_t i = 0; i < graph->window->events.ops.count; i++) {
        const struct op *op = &graph->window->events.ops.items[i];
        int64_t ready_ns = dependencies_end_ns(graph, &graph->ops[i]);
        int64_t gap_ns = op->start_ns - ready_ns, latency_ns = op->start_ns - op->call.end_ns;
        bool in_graph = op->call.kind == CALL_GRAPH_LAUNCH;
        if ((op->call.end_ns <= ready_ns || in_graph) && gap_ns >= 0 && gap_ns < MAX_RESPONSE_NS)
            mean_add(&delays.gap[in_graph], (double)gap_ns, 1);
        else if (op->call.start_ns >= ready_ns && !in_graph && llabs(latency_ns) < MAX_RESPONSE_NS)
            mean_add(&delays.latency[op->kind], (double)latency_ns, 1);
    }
    return delays;
}

static void set_start_rule(struct graph *graph, uint32_t index, const struct delays *delays) {
    const struct window *window = graph->window;
    const struct op *op = &window->events.ops.items[index];
    const struct op_facts *facts = &window->op_facts[index];
    struct op_node *node = &graph->ops[index];
    int64_t ready_ns = dependencies_end_ns(graph, node);
    bool in_graph = op->call.kind == CALL_GRAPH_LAUNCH;
    node->gap_ns = op->start_ns < ready_ns ? op->start_ns - ready_ns : mean_ns(delays->gap[in_graph]);

    const struct call *call = facts->calls_before ? &window->events.calls.items[facts->calls_before - 1] : NULL;
    if (!call || facts->call == NO_INDEX || in_graph) {
        /* These ops have no fixed delay after a call. If the stream was idle, the measured start gives it. */
        bool start_shows_delay = op->start_ns - ready_ns >= MAX_RESPONSE_NS &&
                                 (!in_graph || !call || op->start_ns < call->end_ns + MAX_RESPONSE_NS);
        node->start_rule = START_IN_CALL;
        node->delay_ns = start_shows_delay ? op->start_ns - (call ? call->start_ns : graph->origin_ns) : 0;
    } else if (window->call_facts[facts->call].op_count == 1 && blocks_its_call(graph, op, call)) {
        node->start_rule = START_BLOCKING;
        node->delay_ns = MAX(op->start_ns - MAX(ready_ns, call->start_ns), 0);
        graph->calls[facts->call].blocking = BLOCKS_ON_OWN;
        graph->calls[facts->call].own_ns = call->end_ns - op->end_ns;
    } else {
        node->start_rule = START_AFTER_RETURN;
        node->delay_ns = mean_ns(delays->latency[op->kind]);
    }
}

void graph_build(struct graph *graph, const struct window *window, int64_t early_launch_ns) {
    const struct event_lists *events = &window->events;
    *graph = (struct graph){
        .window = window,
        .calls = xcalloc(events->calls.count + 1, sizeof *graph->calls),
        .ops = xcalloc(events->ops.count + 1, sizeof *graph->ops),
        .origin_ns = MIN(events->calls.count ? events->calls.items->start_ns : EVENT_VALUE_MAX,
                         events->ops.count ? events->ops.items->start_ns : EVENT_VALUE_MAX),
    };
    if (window->steps.count)
        graph->origin_ns = MIN(graph->origin_ns, window->host.start_ns);
    for (size_t i = 0; i < events->calls.count; i++) {
        graph->calls[i].own_ns = events->calls.items[i].end_ns - events->calls.items[i].start_ns;
        graph->calls[i].frees_slot = graph->calls[i].blocker = NO_INDEX;
    }
    measure_launches(graph);
    graph_link_threads(graph);
    graph_find_loader_waits(graph);
    graph_link_streams(graph);

    struct delays delays = measure_delays(graph);
    graph->latency_ns = mean_ns(delays.latency[OP_KERNEL]);
    graph->queued_gap_ns = mean_ns(delays.gap[false]);
    for (uint32_t i = 0; i < events->ops.count; i++)
        set_start_rule(graph, i, &delays);
    graph_find_back_pressure(graph, early_launch_ns);
}

void graph_free(struct graph *graph) {
    free(graph->calls);
    free(graph->ops);
    array_free(&graph->blockers);
    array_free(&graph->awaited);
}
