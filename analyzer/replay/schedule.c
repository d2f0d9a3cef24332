#include "replay/schedule.h"

#include <math.h>

#include "base/alloc.h"

struct change {
    float scale, gap_scale;
    bool dropped, freed; /* unblocked, or overlapped */
};

enum { SIDE_UPLOAD, SIDE_DOWNLOAD, SIDE_OTHER, SIDE_COUNT };

struct sweep {
    const struct graph *graph;
    const struct window *window;
    struct instant *instants;
    struct change *calls, *ops;
    float host_scale;
    uint32_t *done;             /* by op or hold: the instant at which its stream is past it, or NO_INDEX */
    uint32_t sides[SIDE_COUNT]; /* the end of the last op that moved to each side stream */
};

static void rescale(float *scale, float factor, bool compounds) {
    *scale = compounds || factor > 1 || *scale > 1 ? *scale * factor : MIN(*scale, factor);
}

static void apply(struct sweep *sweep, const struct edit *edit, bool compounds, enum outlook outlook) {
    float factor = outlook == OUTLOOK_BEST     ? edit->scale.best
                   : outlook == OUTLOOK_LIKELY ? edit->scale.likely
                                               : edit->scale.worst;
    switch (edit->kind) {
    case EDIT_SCALE_OP:
        rescale(&sweep->ops[edit->index].scale, factor, compounds);
        break;
    case EDIT_SCALE_CALL:
        rescale(&sweep->calls[edit->index].scale, factor, compounds);
        break;
    case EDIT_SCALE_GAP:
        rescale(&sweep->calls[edit->index].gap_scale, factor, compounds);
        break;
    case EDIT_SCALE_HOST:
        rescale(&sweep->host_scale, factor, compounds);
        break;
    case EDIT_DROP_OP:
        sweep->ops[edit->index].dropped = true;
        break;
    case EDIT_DROP_CALL:
        sweep->calls[edit->index].dropped = true;
        break;
    case EDIT_UNBLOCK:
        sweep->calls[edit->index].freed = true;
        break;
    case EDIT_OVERLAP_OP:
        sweep->ops[edit->index].freed = true;
        break;
    }
}

static const struct instant NEVER_HELD = {-INFINITY, NO_INDEX};

static struct instant after(const struct sweep *sweep, uint32_t cause, double ns) {
    return cause == NO_INDEX ? NEVER_HELD : (struct instant){sweep->instants[cause].ns + ns, cause};
}

static struct instant later(struct instant a, struct instant b) {
    return b.ns > a.ns ? b : a;
}

static struct instant after_waits(const struct sweep *sweep, struct waits waits) {
    struct instant last = NEVER_HELD;
    for (uint32_t i = 0; i < waits.count; i++)
        last = later(last, after(sweep, sweep->done[sweep->graph->awaited.items[waits.first + i]], 0));
    return last;
}

static double host_time(const struct sweep *sweep, uint32_t call, int64_t ns) {
    return (double)ns * sweep->calls[call].scale * sweep->host_scale;
}

static void run_hold(struct sweep *sweep, uint32_t index) {
    const struct hold_node *hold = &sweep->graph->holds.items[index];
    uint32_t end = hold_end(sweep->graph, index);
    struct instant *at = &sweep->instants[end];
    *at = later(after(sweep, call_start(hold->call) + 1, 0), after_waits(sweep, hold->waits));
    at->ns += (double)(hold->end_ns - hold->ready_ns);
    sweep->done[sweep->window->events.ops.count + index] = end;
}

static void run_call(struct sweep *sweep, uint32_t index) {
    const struct call_node *node = &sweep->graph->calls[index];
    const struct change *change = &sweep->calls[index];
    uint32_t start = call_start(index);
    double gap_ns = (double)node->gap_ns * change->gap_scale * sweep->host_scale;
    struct instant *at = &sweep->instants[start];
    *at = node->leader == NO_INDEX ? (struct instant){gap_ns, NO_INDEX}
                                   : after(sweep, call_start(node->leader) + 1, gap_ns);
    if (node->previous != node->leader && node->previous != NO_INDEX)
        *at = later(*at, after(sweep, call_start(node->previous) + 1, 0));

    if (change->dropped) {
        at[1] = after(sweep, start, 0);
    } else if (change->freed && node->blocking != BLOCKS_NOT) {
        const struct call *call = &sweep->window->events.calls.items[index];
        int64_t ns = MIN(call->end_ns - call->start_ns, sweep->graph->launch_call_ns);
        at[1] = after(sweep, start, host_time(sweep, index, ns));
    } else {
        at[1] = later(after(sweep, start, 0), after_waits(sweep, node->waits));
        at[1].ns += host_time(sweep, index, MAX(node->own_ns, 0));
        if (node->room != NO_INDEX)
            at[1] = later(at[1], after(sweep, sweep->done[node->room], 0));
    }
    if (node->hold != NO_INDEX)
        run_hold(sweep, node->hold);
}

/* When the host lets the op start. `free` is when its stream and its waits do. */
static struct instant released(const struct sweep *sweep, uint32_t index, struct instant free) {
    const struct op_node *node = &sweep->graph->ops[index];
    uint32_t call = sweep->window->ops[index].calls_before - 1;
    if (call == NO_INDEX)
        return (struct instant){(double)node->delay_ns, NO_INDEX};
    struct instant begun = after(sweep, call_start(call), 0);
    if (node->release == RELEASE_IN_CALL)
        return after(sweep, call_start(call), host_time(sweep, call, node->delay_ns));
    if (node->release == RELEASE_AT_RETURN)
        return later(begun, after(sweep, call_start(call) + 1, (double)node->delay_ns));
    if (sweep->calls[call].freed)
        return later(begun, after(sweep, call_start(call) + 1, (double)sweep->graph->latency_ns));
    begun = later(begun, free);
    begun.ns += host_time(sweep, call, node->delay_ns);
    return begun;
}

static void run_op(struct sweep *sweep, uint32_t index) {
    const struct op *op = &sweep->window->events.ops.items[index];
    const struct op_node *node = &sweep->graph->ops[index];
    const struct change *change = &sweep->ops[index];
    uint32_t start = op_start(sweep->graph, index), call = sweep->window->ops[index].call;
    struct instant *at = &sweep->instants[start];
    struct instant free = after_waits(sweep, node->waits);
    if (node->previous != NO_INDEX)
        free = later(free, after(sweep, sweep->done[node->previous], 0));

    sweep->done[index] = free.cause;
    if (change->dropped || (call != NO_INDEX && sweep->calls[call].dropped)) {
        at[0] = at[1] = NEVER_HELD;
        return;
    }
    if (change->freed) {
        uint32_t roles = sweep->window->ops[index].roles;
        uint32_t *side = &sweep->sides[roles & ROLE_UPLOAD     ? SIDE_UPLOAD
                                       : roles & ROLE_DOWNLOAD ? SIDE_DOWNLOAD
                                                               : SIDE_OTHER];
        free = later(roles & ROLE_UPLOAD ? NEVER_HELD : free, after(sweep, *side, 0));
        *side = start + 1;
    } else {
        sweep->done[index] = start + 1;
    }
    bool holds_call = node->release == RELEASE_HELD && !sweep->calls[call].freed;
    at[0] = released(sweep, index, free);
    /* An overlap shrinks along with the op. */
    free.ns += (double)node->gap_ns * (node->gap_ns < 0 ? change->scale : 1);
    at[0] = holds_call ? at[0] : later(at[0], free);
    at[1] = after(sweep, start, (double)(op->end_ns - op->start_ns) * change->scale);
    if (holds_call) {
        int64_t own_ns = sweep->graph->calls[call].own_ns;
        double ns = own_ns < 0 ? (double)own_ns * change->scale : host_time(sweep, call, own_ns);
        sweep->instants[call_start(call) + 1] = after(sweep, start + 1, ns);
    }
}

static struct change *no_changes(size_t count) {
    struct change *changes = xcalloc(count + 1, sizeof *changes);
    for (size_t i = 0; i < count; i++)
        changes[i] = (struct change){.scale = 1, .gap_scale = 1};
    return changes;
}

static struct schedule schedule_new(const struct graph *graph) {
    size_t count = hold_end(graph, (uint32_t)graph->holds.count);
    return (struct schedule){graph, xcalloc(count + 1, sizeof(struct instant))};
}

struct schedule schedule_replay(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                                enum outlook outlook) {
    const struct window *window = graph->window;
    struct schedule schedule = schedule_new(graph);
    size_t op_count = window->events.ops.count, next = 0;
    struct sweep sweep = {
        .graph = graph,
        .window = window,
        .instants = schedule.instants,
        .calls = no_changes(window->events.calls.count),
        .ops = no_changes(op_count),
        .host_scale = 1,
        .done = xcalloc(op_count + graph->holds.count + 1, sizeof(uint32_t)),
        .sides = {NO_INDEX, NO_INDEX, NO_INDEX},
    };
    for (size_t i = 0; i < list_count; i++) {
        array_each(edit, &lists[i]->list) {
            apply(&sweep, edit, lists[i]->compounds, outlook);
        }
    }
    for (uint32_t begun = 0; begun <= window->events.calls.count; begun++) {
        if (begun)
            run_call(&sweep, begun - 1);
        for (; next < op_count && window->ops[window->launch_order[next]].calls_before == begun; next++)
            run_op(&sweep, window->launch_order[next]);
    }
    free(sweep.calls);
    free(sweep.ops);
    free(sweep.done);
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
