#include "analysis/time/device_time.h"

enum {
    DRAINED_NS = 10000, /* a gap this long is not one between queued kernels */
    MAX_LEAD_NS = 100000000,
};

static const struct step no_step;

static void spend_busy(struct device_time *timeline, int64_t until_ns) {
    for (enum time_category use = 0; use < FIRST_IDLE; use++) {
        int64_t ns = MIN(timeline->busy[use].reach_ns, until_ns) - timeline->clock_ns;
        if (ns > 0) {
            timeline->detail.usage.category_ns[use] += ns;
            timeline->detail.usage.busy_ns[timeline->busy[use].phase] += ns;
            timeline->clock_ns += ns;
        }
    }
}

/* Uses up the gap's parts as far as this time. `phase` is that of the op that ends the gap. */
static void spend_idle(struct device_time *timeline, struct gap *gap, int64_t until_ns, enum phase phase) {
    struct step_detail *detail = &timeline->detail;
    for (struct gap_part *part = gap->items; part < gap->items + gap->count; part++) {
        int64_t ns = MIN(part->ns, until_ns - timeline->clock_ns);
        if (ns <= 0)
            continue;
        part->ns -= ns;
        timeline->clock_ns += ns;
        detail->usage.category_ns[part->cause] += ns;
        detail->usage.idle_ns[part->cause == IDLE_INPUT    ? PHASE_INPUT
                              : part->cause == IDLE_REFILL ? PHASE_SYNC
                                                           : phase] += ns;
        if (ns > detail->longest_idle.ns)
            detail->longest_idle = (__typeof__(detail->longest_idle)){ns, part->cause, part->stack};

        struct idle_tally *tally = array_at(&timeline->by_stack[part->cause], part->stack);
        bool same_as_next = part + 1 < gap->items + gap->count && part[1].cause == part->cause;
        tally->gaps += !part->ns && !same_as_next;
        tally->total_ns += ns;
        tally->steady_ns += timeline->step && !timeline->step->warm_up ? ns : 0;
    }
}

/* Ends the open step, or the time outside steps, at the timeline's clock. */
static void turn_to(struct device_time *timeline, const struct steps *steps, const struct step *next) {
    const struct time_breakdown *usage = &timeline->detail.usage;
    breakdown_add(&timeline->whole, usage);
    if (timeline->step) {
        if (!timeline->step->warm_up)
            breakdown_add(&timeline->steady, usage);
        struct step_entry entry = {
            .summary = {timeline->step_start_ns, breakdown_sum(usage, 0, TIME_CATEGORY_COUNT),
                        breakdown_sum(usage, 0, FIRST_IDLE), .index = (uint32_t)(timeline->step - steps->list.items)},
            .size = (uint32_t)MIN(timeline->blocks.norm ?: timeline->blocks.pointwise, UINT32_MAX),
        };
        step_log_add(&timeline->step_log, steps, entry, &timeline->detail);
    }
    timeline->step = next;
    timeline->step_start_ns = timeline->clock_ns;
    timeline->detail = (struct step_detail){0};
    timeline->blocks.norm = timeline->blocks.pointwise = timeline->blocks.unconfirmed = 0;
}

/* A norm kernel has a block for each token. Failing that, pointwise kernels grow with them too, inside the model. */
static void measure_size(struct device_time *timeline, const struct op *op, uint32_t roles) {
    uint64_t blocks = MIN((uint64_t)op->grid[0] * op->grid[1], UINT32_MAX);
    if (roles & ROLE_NORM && !timeline->blocks.norm)
        timeline->blocks.norm = blocks;
    else if (roles & ROLE_POINTWISE)
        timeline->blocks.unconfirmed += blocks;
    else if (roles & ROLE_MODEL)
        timeline->blocks.pointwise = timeline->blocks.unconfirmed;
}

/* Finds the stream with most of the compute time, by a majority vote with a short memory. */
static void vote(struct device_time *timeline, const struct op *op) {
    int64_t ns = op->end_ns - op->start_ns;
    timeline->lead_ns += op->stream == timeline->main_stream ? ns : -ns;
    timeline->main_stream = timeline->lead_ns < 0 ? op->stream : timeline->main_stream;
    timeline->lead_ns = MIN(llabs(timeline->lead_ns), MAX_LEAD_NS);
}

/* Whether an op from a later place shows that the device has got there. A host that runs ahead may prefetch for the
 * next step on a side stream, while the device is still deep in this one. */
static bool has_moved_on(const struct device_time *timeline, const struct op *op) {
    if (op->stream == timeline->main_stream || !timeline->lead_ns ||
        (timeline->step && timeline->own_ops >= timeline->step->launches))
        return true;
    bool drained = op->start_ns - timeline->watch.reach_ns > DRAINED_NS && op->start_ns - op->call.end_ns < DRAINED_NS;
    return drained && (!timeline->step || timeline->has_siblings);
}

/* Returns whether the op takes the timeline to a new place, and if so sets the step that this is, or NULL. An op with
 * no call is placed by when it ran, if the device has caught up with the host. */
static bool find_place(struct device_time *timeline, const struct steps *steps, const struct host_watch *host,
                       const struct op *op, const struct step **step) {
    if (!(op->flags & OP_HAS_CALL) && (!timeline->step || host->started < host->submitted))
        return false;
    const struct step *own = steps_at(steps, op_submitted_ns(op), &timeline->cursor);
    size_t place = 2 * timeline->cursor + (own != NULL);
    timeline->own_ops += place == timeline->place && op->flags & OP_HAS_CALL;
    if (place <= timeline->place || !has_moved_on(timeline, op))
        return false;
    timeline->place = place;
    timeline->own_ops = 1;
    *step = own;
    return true;
}

/* A job's marks may leave its loader out. Before the first step, the host is starting up rather than loading. */
static bool awaits_batch(const struct device_time *timeline, const struct steps *steps, const struct step *step,
                         uint32_t roles) {
    bool has_begun = timeline->step || timeline->step_log.entries.count || (step && step->index > 0);
    if (!step)
        return has_begun && roles & ROLE_BATCH && timeline->cursor < steps->list.count;
    return (has_begun || steps->source == STEP_SOURCE_MARKS) && phase_takes_input(&timeline->phases, step, roles);
}

static void occupy(struct device_time *timeline, const struct op *op, uint32_t roles, enum phase phase) {
    enum time_category use = op->kind != OP_KERNEL        ? BUSY_COPY
                             : roles & ROLE_COMMUNICATION ? BUSY_COMMUNICATION
                                                          : BUSY_COMPUTE;
    if (op->end_ns > timeline->busy[use].reach_ns) {
        timeline->busy[use].reach_ns = op->end_ns;
        timeline->busy[use].phase = phase;
    }
    if (use == BUSY_COMPUTE) {
        vote(timeline, op);
        measure_size(timeline, op, roles);
    }
    timeline->detail.usage.launches++;
}

static void log_gap(const struct device_time *timeline, const struct gap *gap, const struct op *op) {
    int64_t at_ns = timeline->watch.reach_ns;
    for (const struct gap_part *part = gap->items; part < gap->items + gap->count; at_ns += part++->ns)
        array_push(
            timeline->log,
            (struct idle_stretch){
                {at_ns, at_ns + part->ns}, op_submitted_ns(op), timeline->device, part->cause, .stack = part->stack});
}

void device_time_add(struct device_time *timeline, const struct steps *steps, struct host_watch *host,
                     const struct op *op, uint32_t roles, struct gap_setting setting) {
    if (timeline->started)
        spend_busy(timeline, op->start_ns);
    if (op->resumes_ns || !timeline->started)
        timeline->clock_ns = timeline->watch.reach_ns = op->resumes_ns ?: op->start_ns;
    timeline->started = true;

    const struct step *step = timeline->step;
    enum phase closing = timeline->phases.last;
    bool turns = find_place(timeline, steps, host, op, &step);
    if (turns)
        timeline->phases = (struct phase_tracker){0};
    if (turns && step && step->awaited)
        setting.awaited = (struct interval){timeline->step ? timeline->step->end_ns : 0, step->start_ns};
    setting.awaits_batch = roles & ROLE_UPLOAD && awaits_batch(timeline, steps, step, roles);
    enum phase phase = phase_follow(&timeline->phases, step ?: &no_step, roles, op->call.thread);

    struct gap gap;
    gap.count = 0;
    if (op->start_ns > timeline->watch.reach_ns)
        idle_explain(&gap, host, &timeline->watch, op, &setting);
    if (timeline->log)
        log_gap(timeline, &gap, op);
    if (turns && timeline->step) {
        spend_idle(timeline, &gap, timeline->step->end_ns, closing);
        turn_to(timeline, steps, NULL);
    }
    if (turns && step) {
        spend_idle(timeline, &gap, step->start_ns, phase);
        turn_to(timeline, steps, step);
    }
    spend_idle(timeline, &gap, op->start_ns, phase);
    occupy(timeline, op, roles, phase);
    idle_see_op(host, &timeline->watch, op);
}

void device_time_close(struct device_time *timeline, const struct steps *steps) {
    spend_busy(timeline, timeline->watch.reach_ns);
    turn_to(timeline, steps, NULL);
}

void device_time_free(struct device_time *timeline) {
    step_log_free(&timeline->step_log);
    for (int use = 0; use < TIME_CATEGORY_COUNT; use++)
        array_free(&timeline->by_stack[use]);
}
