#include "replay/schedule.h"

#include <math.h>

#include "base/alloc.h"

struct applied_edits {
    float scale, gap_scale, gap_cut;
    bool has_batch;
    bool dropped, unblocked; /* for an op, `unblocked` means that it moved to a side stream */
};

enum { SIDE_UPLOAD, SIDE_DOWNLOAD, SIDE_OTHER, SIDE_COUNT };

struct replay {
    const struct graph *graph;
    const struct window *window;
    struct instant *instants;
    struct applied_edits *calls, *ops;
    float host_scale;
    uint32_t *done;                    /* by op or blocker: the instant at which its stream is past it, or NO_INDEX */
    uint32_t side_streams[SIDE_COUNT]; /* the end of the last op that moved to each side stream */
};

static void rescale(float *scale, float factor, bool compounds) {
    *scale = compounds || factor > 1 || *scale > 1 ? *scale * factor : MIN(*scale, factor);
}

static void apply(struct replay *replay, const struct edit *edit, bool compounds, enum scenario scenario) {
    float factor = scenario == SCENARIO_BEST     ? edit->scale.best
                   : scenario == SCENARIO_LIKELY ? edit->scale.likely
                                                 : edit->scale.worst;
    switch (edit->kind) {
    case EDIT_SCALE_OP:
        rescale(&replay->ops[edit->index].scale, factor, compounds);
        break;
    case EDIT_SCALE_CALL:
        rescale(&replay->calls[edit->index].scale, factor, compounds);
        break;
    case EDIT_SCALE_GAP:
        rescale(&replay->calls[edit->index].gap_scale, factor, compounds);
        break;
    case EDIT_CUT_GAP:
        replay->calls[edit->index].gap_cut += factor;
        break;
    case EDIT_BATCH_READY:
        replay->calls[edit->index].has_batch = true;
        break;
    case EDIT_SCALE_HOST:
        rescale(&replay->host_scale, factor, compounds);
        break;
    case EDIT_DROP_OP:
        replay->ops[edit->index].dropped = true;
        break;
    case EDIT_DROP_CALL:
        replay->calls[edit->index].dropped = true;
        break;
    case EDIT_UNBLOCK:
        replay->calls[edit->index].unblocked = true;
        break;
    case EDIT_OVERLAP_OP:
        replay->ops[edit->index].unblocked = true;
        break;
    }
}

static const struct instant NO_WAIT = {-INFINITY, NO_INDEX};

static struct instant after(const struct replay *replay, uint32_t cause, double ns) {
    return cause == NO_INDEX ? NO_WAIT : (struct instant){replay->instants[cause].ns + ns, cause};
}

static struct instant later(struct instant a, struct instant b) {
    return b.ns > a.ns ? b : a;
}

static struct instant after_waits(const struct replay *replay, struct waits waits) {
    struct instant last = NO_WAIT;
    for (uint32_t i = 0; i < waits.count; i++)
        last = later(last, after(replay, replay->done[replay->graph->awaited.items[waits.first + i]], 0));
    return last;
}

static double host_time(const struct replay *replay, uint32_t call, int64_t ns) {
    return (double)ns * replay->calls[call].scale * replay->host_scale;
}

static void run_blocker(struct replay *replay, uint32_t index) {
    const struct blocker_node *blocker = &replay->graph->blockers.items[index];
    uint32_t end = blocker_end(replay->graph, index);
    struct instant *at = &replay->instants[end];
    *at = later(after(replay, call_start(blocker->call) + 1, 0), after_waits(replay, blocker->waits));
    at->ns += (double)(blocker->end_ns - blocker->ready_ns);
    replay->done[replay->window->events.ops.count + index] = end;
}

static void run_call(struct replay *replay, uint32_t index) {
    const struct call_node *node = &replay->graph->calls[index];
    const struct applied_edits *edited = &replay->calls[index];
    uint32_t start = call_start(index);
    double gap_ns = (double)node->gap_ns * MAX(edited->gap_scale - edited->gap_cut, 0) * replay->host_scale;
    struct instant *at = &replay->instants[start];
    *at = node->predecessor == NO_INDEX ? (struct instant){gap_ns, NO_INDEX}
                                        : after(replay, call_start(node->predecessor) + 1, gap_ns);
    if (node->previous != node->predecessor && node->previous != NO_INDEX)
        *at = later(*at, after(replay, call_start(node->previous) + 1, 0));
    if (node->batch_ready_ns && !edited->has_batch) {
        double ready_ns = (double)node->batch_ready_ns * replay->host_scale;
        at->ns = MAX(at->ns, ready_ns);
    }

    if (edited->dropped) {
        at[1] = after(replay, start, 0);
    } else if (edited->unblocked && node->blocking != BLOCKS_NOT) {
        const struct call *call = &replay->window->events.calls.items[index];
        int64_t ns = MIN(call->end_ns - call->start_ns, replay->graph->launch_call_ns);
        at[1] = after(replay, start, host_time(replay, index, ns));
    } else {
        at[1] = later(after(replay, start, 0), after_waits(replay, node->waits));
        at[1].ns += host_time(replay, index, MAX(node->own_ns, 0));
        if (node->frees_slot != NO_INDEX)
            at[1] = later(at[1], after(replay, replay->done[node->frees_slot], 0));
    }
    if (node->blocker != NO_INDEX)
        run_blocker(replay, node->blocker);
}

/* Returns when the host lets the op start. `ready` is when its stream and its dependencies let it. */
static struct instant host_allows_start(const struct replay *replay, uint32_t index, struct instant ready) {
    const struct op_node *node = &replay->graph->ops[index];
    uint32_t call = replay->window->op_facts[index].calls_before - 1;
    if (call == NO_INDEX)
        return (struct instant){(double)node->delay_ns, NO_INDEX};
    struct instant begun = after(replay, call_start(call), 0);
    if (node->start_rule == START_IN_CALL)
        return after(replay, call_start(call), host_time(replay, call, node->delay_ns));
    if (node->start_rule == START_AFTER_RETURN)
        return later(begun, after(replay, call_start(call) + 1, (double)node->delay_ns));
    if (replay->calls[call].unblocked)
        return later(begun, after(replay, call_start(call) + 1, (double)replay->graph->latency_ns));
    begun = later(begun, ready);
    begun.ns += host_time(replay, call, node->delay_ns);
    return begun;
}

static void run_op(struct replay *replay, uint32_t index) {
    const struct op *op = &replay->window->events.ops.items[index];
    const struct op_node *node = &replay->graph->ops[index];
    const struct applied_edits *edited = &replay->ops[index];
    uint32_t start = op_start(replay->graph, index), call = replay->window->op_facts[index].call;
    struct instant *at = &replay->instants[start];
    struct instant ready = after_waits(replay, node->waits);
    if (node->previous != NO_INDEX)
        ready = later(ready, after(replay, replay->done[node->previous], 0));

    replay->done[index] = ready.cause;
    if (edited->dropped || (call != NO_INDEX && replay->calls[call].dropped)) {
        at[0] = at[1] = NO_WAIT;
        return;
    }
    if (edited->unblocked) {
        uint32_t roles = replay->window->op_facts[index].roles;
        uint32_t *side = &replay->side_streams[roles & ROLE_UPLOAD     ? SIDE_UPLOAD
                                               : roles & ROLE_DOWNLOAD ? SIDE_DOWNLOAD
                                                                       : SIDE_OTHER];
        ready = later(roles & ROLE_UPLOAD ? NO_WAIT : ready, after(replay, *side, 0));
        *side = start + 1;
    } else {
        replay->done[index] = start + 1;
    }
    bool blocks_call = node->start_rule == START_BLOCKING && !replay->calls[call].unblocked;
    at[0] = host_allows_start(replay, index, ready);
    /* An overlap shrinks along with the op. */
    ready.ns += (double)node->gap_ns * (node->gap_ns < 0 ? edited->scale : 1);
    at[0] = blocks_call ? at[0] : later(at[0], ready);
    at[1] = after(replay, start, (double)(op->end_ns - op->start_ns) * edited->scale);
    if (blocks_call) {
        int64_t own_ns = replay->graph->calls[call].own_ns;
        double ns = own_ns < 0 ? (double)own_ns * edited->scale : host_time(replay, call, own_ns);
        replay->instants[call_start(call) + 1] = after(replay, start + 1, ns);
    }
}

static struct applied_edits *no_edits(size_t count) {
    struct applied_edits *changes = xcalloc(count + 1, sizeof *changes);
    for (size_t i = 0; i < count; i++)
        changes[i] = (struct applied_edits){.scale = 1, .gap_scale = 1};
    return changes;
}

static struct schedule schedule_new(const struct graph *graph) {
    size_t count = blocker_end(graph, (uint32_t)graph->blockers.count);
    return (struct schedule){graph, xcalloc(count + 1, sizeof(struct instant))};
}

struct schedule schedule_replay(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                                enum scenario scenario) {
    const struct window *window = graph->window;
    struct schedule schedule = schedule_new(graph);
    size_t op_count = window->events.ops.count, next = 0;
    struct replay replay = {
        .graph = graph,
        .window = window,
        .instants = schedule.instants,
        .calls = no_edits(window->events.calls.count),
        .ops = no_edits(op_count),
        .host_scale = 1,
        .done = xcalloc(op_count + graph->blockers.count + 1, sizeof(uint32_t)),
        .side_streams = {NO_INDEX, NO_INDEX, NO_INDEX},
    };
    for (size_t i = 0; i < list_count; i++) {
        array_each(edit, &lists[i]->list) {
            apply(&replay, edit, lists[i]->compounds, scenario);
        }
    }
    for (uint32_t begun = 0; begun <= window->events.calls.count; begun++) {
        if (begun)
            run_call(&replay, begun - 1);
        for (; next < op_count && window->op_facts[window->launch_order[next]].calls_before == begun; next++)
            run_op(&replay, window->launch_order[next]);
    }
    free(replay.calls);
    free(replay.ops);
    free(replay.done);
    return schedule;
}

struct schedule schedule_measured(const struct graph *graph) {
    struct schedule schedule = schedule_new(graph);
    struct instant *at = schedule.instants;
    array_each(call, &graph->window->events.calls) {
        *at++ = (struct instant){(double)(call->start_ns - graph->origin_ns), NO_INDEX};
        *at++ = (struct instant){(double)(call->end_ns - graph->origin_ns), NO_INDEX};
    }
    array_each(op, &graph->window->events.ops) {
        *at++ = (struct instant){(double)(op->start_ns - graph->origin_ns), NO_INDEX};
        *at++ = (struct instant){(double)(op->end_ns - graph->origin_ns), NO_INDEX};
    }
    return schedule;
}

void schedule_free(struct schedule *schedule) {
    free(schedule->instants);
}
