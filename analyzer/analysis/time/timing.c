/* Explains each device's time, step by step. Calls and ops are taken in one order of time, so that an op meets exactly
 * the calls that began before it, wherever the slices are cut. */
#include "analysis/sites/site.h"
#include "analysis/time/device_time.h"
#include "analysis/time/groups.h"
#include "analysis/time/host_time.h"
#include "analysis/time/inference.h"
#include "base/alloc.h"

struct state {
    struct host_watch watch;
    struct host_lane host;
    ARRAY(struct device_lane) devices;
    struct histogram queue_depths;
    bool has_calls;
    int64_t first_call_ns;
};

static void take_call(struct state *state, struct subject *subject, const struct call *call) {
    state->first_call_ns = state->has_calls ? state->first_call_ns : call->start_ns;
    state->has_calls = true;
    if (call->flags & CALL_NESTED)
        return;
    uint32_t roles = 0;
    if (call_submits_work(call) || call_syncs(call)) {
        roles = roles_of_call(&subject->roles, subject->trace, call);
        if (roles & (ROLE_KERNEL | ROLE_GRAPH) &&
            call->start_ns < (subject->trace->health.device_times_end_ns ?: INT64_MAX))
            histogram_add(&state->queue_depths, (int64_t)(state->watch.submitted - state->watch.started));
        idle_see_call(&state->watch, call, roles);
        host_lane_add(&state->host, subject->steps, call, roles);
    }
    stream_holds_see_call(&state->watch.stream_holds, call);
    int hold = idle_hold_of(&state->watch, call, roles);
    for (size_t i = 0; hold != HOLD_COUNT && i < state->devices.count; i++)
        idle_see_hold(&state->devices.items[i].watch, hold, call);
}

static void take_op(struct state *state, struct subject *subject, const struct op *op) {
    struct device_lane *own = NULL;
    struct gap_setting setting = {0};
    array_each(lane, &state->devices) {
        own = lane->device == op->device ? lane : own;
        setting.others_busy |= lane->device != op->device && lane->watch.reach_ns >= op->call.start_ns;
    }
    if (!own) {
        array_push(&state->devices, (struct device_lane){.device = op->device});
        own = array_last(&state->devices);
        own->log = subject->wants_timeline ? &subject->slice_idle : NULL;
    }
    own->has_siblings = state->devices.count > 1;
    setting.lost =
        subject->trace->health.losses.count && trace_lost_between(subject->trace, own->watch.reach_ns, op->start_ns);
    device_lane_add(own, subject->steps, &state->watch, op, roles_of_op(&subject->roles, subject->trace, op), setting);
}

static void fold(void *context, struct subject *subject, const struct slice *slice) {
    struct state *state = context;
    size_t next = 0;
    subject->slice_idle.count = 0;
    array_each(op, &slice->ops) {
        for (; next < slice->calls.count && slice->calls.items[next].start_ns <= op->start_ns; next++)
            take_call(state, subject, &slice->calls.items[next]);
        if (!(op->flags & OP_UNTIMED))
            take_op(state, subject, op);
    }
    for (; next < slice->calls.count; next++)
        take_call(state, subject, &slice->calls.items[next]);
}

static void add_idle_sites(struct subject *subject, const struct device_lane *lane) {
    for (enum use cause = FIRST_IDLE; cause < USE_COUNT; cause++) {
        const char *label = arena_printf(&subject->scratch, "idle: %s", use_name(cause));
        for (uint32_t stack = 0; stack < lane->by_stack[cause].count; stack++) {
            const struct idle_tally *tally = &lane->by_stack[cause].items[stack];
            profile_add(subject, stack, label, WEIGHT_IDLE_NS, tally->total_ns);
            if (tally->total_ns && cause != IDLE_QUEUED)
                array_push(
                    &subject->summary->timing.idle_sites,
                    (struct idle_site){cause, site_of(subject, stack), tally->gaps, tally->total_ns, tally->steady_ns});
        }
    }
}

static void add_lane(const struct state *state, struct subject *subject, const struct device_lane *device,
                     const uint8_t *kinds) {
    const struct steps *steps = subject->steps;
    const struct book *host = &state->host.book;
    bool saw_start = host->entries.count && !selection_sifts(&subject->summary->selection);
    struct lane_summary lane = {
        .process = subject->process,
        .device = device ? device->device : UNKNOWN,
        .source = steps->source,
        .block_repeats = steps->block_repeats,
        .start_up_ns = saw_start ? MAX(steps->list.items[0].start_ns - state->first_call_ns, 0) : UNKNOWN,
    };
    if (device) {
        lane.whole = device->whole;
        lane.steady = device->steady;
        add_idle_sites(subject, device);
    }
    groups_summarize(&lane, subject, device ? &device->book : host, host, kinds);
    array_push(&subject->summary->timing.lanes, lane);
}

static void add_note(struct subject *subject, const char *text) {
    array_push(&subject->process->notes, (struct process_note){NOTE_INFO, summary_keep(subject->summary, text)});
}

static void note_steps(struct subject *subject) {
    const struct steps *steps = subject->steps;
    if (steps->source == STEP_SOURCE_MARKS && !steps->list.count && !selection_sifts(&subject->summary->selection))
        add_note(subject, arena_printf(&subject->scratch, "No range is named '%s', so no steps are marked.",
                                       steps->options.range ?: "ProfilerStep"));
    if (steps->overflowed)
        add_note(subject, arena_printf(&subject->scratch, "Only the first %d steps are counted as steps.", MAX_STEPS));
}

static void finish(void *context, struct subject *subject) {
    struct state *state = context;
    const struct steps *steps = subject->steps;
    host_lane_close(&state->host, steps);
    const struct book *fullest = state->devices.count ? &state->devices.items[0].book : &state->host.book;
    array_each(lane, &state->devices) {
        device_lane_close(lane, steps);
        fullest = lane->book.entries.count > fullest->entries.count ? &lane->book : fullest;
    }

    uint8_t *kinds = xcalloc(steps->list.count + 1, sizeof *kinds);
    for (size_t i = 0; i < steps->list.count; i++)
        kinds[i] = steps->list.items[i].kind;
    inference_classify(fullest, steps, kinds);
    array_each(lane, &state->devices) {
        add_lane(state, subject, lane, kinds);
    }
    if (state->devices.count)
        histogram_merge(&subject->summary->timing.queue_depths, &state->queue_depths);
    else if (state->host.book.entries.count)
        add_lane(state, subject, NULL, kinds);
    free(kinds);
    note_steps(subject);
}

static void release(void *context) {
    struct state *state = context;
    array_each(lane, &state->devices) {
        device_lane_free(lane);
    }
    array_free(&state->devices);
    array_free(&state->watch.has_run);
    book_free(&state->host.book);
    histogram_free(&state->queue_depths);
}

const struct analysis timing_analysis = {sizeof(struct state), fold, finish, release};
