#include "replay/critical_path.h"

#include "replay/step_times.h"

struct walk {
    const struct schedule *schedule;
    critical_path *path;
    struct idmap positions; /* by the address of a part's name or site */
};

static struct path_part host_part(const struct window *window, uint32_t call) {
    const struct site *site = window->call_facts[call].site;
    if (site_has_stack(site))
        return (struct path_part){PATH_HOST, .site = site};
    const char *name = trace_text(window->trace, window->events.calls.items[call].name);
    return (struct path_part){PATH_HOST, .name = name, .short_name = name};
}

/* Returns the part of the path that the time just before an instant belongs to. */
static struct path_part part_before(const struct schedule *schedule, uint32_t instant) {
    static const char MEMSET[] = "memset", LATENCY[] = "launch latency", GAPS[] = "gaps between queued ops";
    const struct window *window = schedule->graph->window;
    uint32_t first_op = op_start(schedule->graph, 0), cause = schedule->instants[instant].cause;
    if (instant < first_op)
        return host_part(window, instant / 2);
    if (instant >= blocker_end(schedule->graph, 0))
        return host_part(window, schedule->graph->blockers.items[instant - blocker_end(schedule->graph, 0)].call);

    uint32_t index = (instant - first_op) / 2;
    const struct op *op = &window->events.ops.items[index];
    const struct op_facts *facts = &window->op_facts[index];
    bool is_start = instant % 2 == 0;
    if (is_start && schedule->graph->ops[index].start_rule != START_AFTER_RETURN && cause < first_op)
        return host_part(window, cause / 2);
    if (!is_start && facts->kernel)
        return (struct path_part){PATH_KERNEL, .name = facts->kernel->name, .short_name = facts->kernel->short_name};
    const char *name = is_start              ? cause < first_op ? LATENCY : GAPS
                       : op->kind == OP_COPY ? direction_name(op->direction)
                                             : MEMSET;
    return (struct path_part){is_start ? PATH_DELAY : PATH_COPY, .name = name, .short_name = name};
}

static void add_part(struct walk *walk, struct path_part part, double ns) {
    uint32_t row =
        idmap_row(&walk->positions, part.site ? (uintptr_t)part.site : (uintptr_t)part.name, walk->path->count);
    if (row == walk->path->count)
        array_push(walk->path, part);
    walk->path->items[row].ns += ns;
}

/* Gives the lines that were sampled before a call their shares of the time, and returns the rest. */
static double add_sampled_lines(struct walk *walk, uint32_t call, double ns) {
    const struct graph *graph = walk->schedule->graph;
    const struct gap_activity *all = graph->window->activities.items;
    size_t count = graph->window->activities.count;
    const struct gap_activity *first = all + partition_point(i, count, all[i].call < call),
                              *end = all + partition_point(i, count, all[i].call <= call);
    double sampled_ns = 0, left_ns = ns;
    for (const struct gap_activity *part = first; part < end; part++)
        sampled_ns += (double)part->ns;
    for (const struct gap_activity *part = first; part < end; part++) {
        const struct activity *activity = part->activity;
        enum time_category cause = activity_cause(activity->work, activity->own.state, activity->other.state, true);
        const struct site *site = activity_culprit(activity, cause)->site ?: activity->own.site;
        double share_ns = ns * (double)part->ns / MAX(sampled_ns, (double)graph->calls[call].gap_ns);
        if (site && share_ns > 0) {
            add_part(walk, (struct path_part){PATH_HOST, .site = site}, share_ns);
            left_ns -= share_ns;
        }
    }
    return left_ns;
}

static void add_time(struct walk *walk, uint32_t instant, double ns) {
    bool starts_call = instant < op_start(walk->schedule->graph, 0) && instant % 2 == 0;
    if (starts_call && walk->schedule->graph->window->activities.count)
        ns = add_sampled_lines(walk, instant / 2, ns);
    if (ns > 0)
        add_part(walk, part_before(walk->schedule, instant), ns);
}

/* A cause may come after its effect, as when a kernel starts before its launch returns; that time counts once. */
static void walk_back(struct walk *walk, const struct step_span *span) {
    const struct instant *instants = walk->schedule->instants;
    int64_t start_ns = whole_ns(span->start_ns), until_ns = whole_ns(span->end_ns);
    for (uint32_t at = span->last; at != NO_INDEX && until_ns > start_ns; at = instants[at].cause) {
        int64_t from_ns = instants[at].cause == NO_INDEX ? 0 : whole_ns(instants[instants[at].cause].ns);
        from_ns = MAX(from_ns, start_ns);
        if (from_ns < until_ns)
            add_time(walk, at, span->share * (double)(until_ns - from_ns));
        until_ns = MIN(until_ns, from_ns);
    }
}

static int by_time(const void *left, const void *right) {
    const struct path_part *a = left, *b = right;
    return COMPARE(b->ns, a->ns) ?: COMPARE(a->kind, b->kind) ?: strcmp(a->name ?: a->site->label, b->name ?: b->site->label);
}

void critical_path_find(critical_path *path, const struct schedule *replayed) {
    struct walk walk = {.schedule = replayed, .path = path};
    step_span_list spans = schedule_step_spans(replayed);
    array_each(span, &spans) {
        walk_back(&walk, span);
    }
    array_sort(path, by_time);
    array_free(&spans);
    idmap_free(&walk.positions);
}
