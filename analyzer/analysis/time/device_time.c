#include "analysis/time/device_time.h"

enum {
    DRAINED_NS = 10000, /* a gap this long is not one between queued kernels */
    MAX_LEAD_NS = 100000000,
};

static const struct step no_step;

static void spend_busy(struct device_lane *lane, int64_t until_ns) {
    for (enum use use = 0; use < FIRST_IDLE; use++) {
        int64_t ns = MIN(lane->busy[use].reach_ns, until_ns) - lane->clock_ns;
        if (ns > 0) {
            lane->detail.usage.use_ns[use] += ns;
            lane->detail.usage.busy_ns[lane->busy[use].phase] += ns;
            lane->clock_ns += ns;
        }
    }
}

/* Uses up the gap's parts as far as this time. `phase` is that of the op that ends the gap. */
static void spend_idle(struct device_lane *lane, struct gap *gap, int64_t until_ns, enum phase phase) {
    struct step_detail *detail = &lane->detail;
    for (struct gap_part *part = gap->items; part < gap->items + gap->count; part++) {
        int64_t ns = MIN(part->ns, until_ns - lane->clock_ns);
        if (ns <= 0)
            continue;
        part->ns -= ns;
        lane->clock_ns += ns;
        detail->usage.use_ns[part->cause] += ns;
        detail->usage.idle_ns[part->cause == IDLE_INPUT    ? PHASE_INPUT
                              : part->cause == IDLE_REFILL ? PHASE_SYNC
                                                           : phase] += ns;
        if (ns > detail->longest_idle.ns)
            detail->longest_idle = (__typeof__(detail->longest_idle)){ns, part->cause, part->stack};

        struct idle_tally *tally = array_at(&lane->by_stack[part->cause], part->stack);
        bool same_as_next = part + 1 < gap->items + gap->count && part[1].cause == part->cause;
        tally->gaps += !part->ns && !same_as_next;
        tally->total_ns += ns;
        tally->steady_ns += lane->step && !lane->step->warm_up ? ns : 0;
    }
}

/* Ends the open step, or the time outside steps, at the lane's clock. */
static void turn_to(struct device_lane *lane, const struct steps *steps, const struct step *next) {
    const struct usage *usage = &lane->detail.usage;
    usage_add(&lane->whole, usage);
    if (lane->step) {
        if (!lane->step->warm_up)
            usage_add(&lane->steady, usage);
        struct step_entry entry = {
            .summary = {lane->step_start_ns, usage_sum(usage, 0, USE_COUNT), usage_sum(usage, 0, FIRST_IDLE),
                        .index = (uint32_t)(lane->step - steps->list.items)},
            .size = (uint32_t)MIN(lane->blocks.norm ?: lane->blocks.pointwise, UINT32_MAX),
        };
        book_add(&lane->book, steps, entry, &lane->detail);
    }
    lane->step = next;
    lane->step_start_ns = lane->clock_ns;
    lane->detail = (struct step_detail){0};
    lane->blocks.norm = lane->blocks.pointwise = lane->blocks.unconfirmed = 0;
}

/* A norm kernel has a block for each token. Failing that, pointwise kernels grow with them too, inside the model. */
static void measure_size(struct device_lane *lane, const struct op *op, uint32_t roles) {
    uint64_t blocks = MIN((uint64_t)op->grid[0] * op->grid[1], UINT32_MAX);
    if (roles & ROLE_NORM && !lane->blocks.norm)
        lane->blocks.norm = blocks;
    else if (roles & ROLE_POINTWISE)
        lane->blocks.unconfirmed += blocks;
    else if (roles & ROLE_MODEL)
        lane->blocks.pointwise = lane->blocks.unconfirmed;
}

/* Finds the stream with most of the compute time, by a majority vote with a short memory. */
static void vote(struct device_lane *lane, const struct op *op) {
    int64_t ns = op->end_ns - op->start_ns;
    lane->lead_ns += op->stream == lane->main_stream ? ns : -ns;
    lane->main_stream = lane->lead_ns < 0 ? op->stream : lane->main_stream;
    lane->lead_ns = MIN(llabs(lane->lead_ns), MAX_LEAD_NS);
}

/* Whether an op from a later place shows that the device has got there. A host that runs ahead may prefetch for the
 * next step on a side stream, while the device is still deep in this one. */
static bool has_moved_on(const struct device_lane *lane, const struct op *op) {
    if (op->stream == lane->main_stream || !lane->lead_ns || (lane->step && lane->own_ops >= lane->step->launches))
        return true;
    bool drained = op->start_ns - lane->watch.reach_ns > DRAINED_NS && op->start_ns - op->call.end_ns < DRAINED_NS;
    return drained && (!lane->step || lane->has_siblings);
}

/* Returns whether the op takes the lane to a new place, and if so sets the step that this is, or NULL. An op with no
 * call is placed by when it ran, if the device has caught up with the host. */
static bool find_place(struct device_lane *lane, const struct steps *steps, const struct host_watch *host,
                       const struct op *op, const struct step **step) {
    if (!(op->flags & OP_HAS_CALL) && (!lane->step || host->started < host->submitted))
        return false;
    const struct step *own = steps_at(steps, op_submitted_ns(op), &lane->cursor);
    size_t place = 2 * lane->cursor + (own != NULL);
    lane->own_ops += place == lane->place && op->flags & OP_HAS_CALL;
    if (place <= lane->place || !has_moved_on(lane, op))
        return false;
    lane->place = place;
    lane->own_ops = 1;
    *step = own;
    return true;
}

/* A job's marks may leave its loader out. Before the first step, the host is starting up rather than loading. */
static bool awaits_batch(const struct device_lane *lane, const struct steps *steps, const struct step *step,
                         uint32_t roles) {
    bool has_begun = lane->step || lane->book.entries.count || (step && step->index > 0);
    if (!step)
        return has_begun && roles & ROLE_BATCH && lane->cursor < steps->list.count;
    return (has_begun || steps->source == STEP_SOURCE_MARKS) && phase_takes_input(&lane->phases, step, roles);
}

static void occupy(struct device_lane *lane, const struct op *op, uint32_t roles, enum phase phase) {
    enum use use = op->kind != OP_KERNEL ? BUSY_COPY : roles & ROLE_COMMUNICATION ? BUSY_COMMUNICATION : BUSY_COMPUTE;
    if (op->end_ns > lane->busy[use].reach_ns) {
        lane->busy[use].reach_ns = op->end_ns;
        lane->busy[use].phase = phase;
    }
    if (use == BUSY_COMPUTE) {
        vote(lane, op);
        measure_size(lane, op, roles);
    }
    lane->detail.usage.launches++;
}

static void log_gap(const struct device_lane *lane, const struct gap *gap, const struct op *op) {
    int64_t at_ns = lane->watch.reach_ns;
    for (const struct gap_part *part = gap->items; part < gap->items + gap->count; at_ns += part++->ns)
        array_push(
            lane->log,
            (struct idle_stretch){
                {at_ns, at_ns + part->ns}, op_submitted_ns(op), lane->device, part->cause, .stack = part->stack});
}

void device_lane_add(struct device_lane *lane, const struct steps *steps, struct host_watch *host, const struct op *op,
                     uint32_t roles, struct gap_setting setting) {
    if (lane->started)
        spend_busy(lane, op->start_ns);
    if (op->resumes_ns || !lane->started)
        lane->clock_ns = lane->watch.reach_ns = op->resumes_ns ?: op->start_ns;
    lane->started = true;

    const struct step *step = lane->step;
    enum phase closing = lane->phases.last;
    bool turns = find_place(lane, steps, host, op, &step);
    if (turns)
        lane->phases = (struct phase_tracker){0};
    if (turns && step && step->awaited)
        setting.awaited = (struct interval){lane->step ? lane->step->end_ns : 0, step->start_ns};
    setting.awaits_batch = roles & ROLE_UPLOAD && awaits_batch(lane, steps, step, roles);
    enum phase phase = phase_follow(&lane->phases, step ?: &no_step, roles, op->call.thread);

    struct gap gap;
    gap.count = 0;
    if (op->start_ns > lane->watch.reach_ns)
        idle_explain(&gap, host, &lane->watch, op, &setting);
    if (lane->log)
        log_gap(lane, &gap, op);
    if (turns && lane->step) {
        spend_idle(lane, &gap, lane->step->end_ns, closing);
        turn_to(lane, steps, NULL);
    }
    if (turns && step) {
        spend_idle(lane, &gap, step->start_ns, phase);
        turn_to(lane, steps, step);
    }
    spend_idle(lane, &gap, op->start_ns, phase);
    occupy(lane, op, roles, phase);
    idle_see_op(host, &lane->watch, op);
}

void device_lane_close(struct device_lane *lane, const struct steps *steps) {
    spend_busy(lane, lane->watch.reach_ns);
    turn_to(lane, steps, NULL);
}

void device_lane_free(struct device_lane *lane) {
    book_free(&lane->book);
    for (int use = 0; use < USE_COUNT; use++)
        array_free(&lane->by_stack[use]);
}
