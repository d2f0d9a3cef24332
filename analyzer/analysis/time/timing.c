/* Explains each device's time, step by step. Calls and ops are taken in one order of time, so that an op meets exactly
 * the calls that began before it, wherever the slices are cut. */
#include "analysis/sites/site.h"
#include "analysis/time/device_time.h"
#include "analysis/time/groups.h"
#include "analysis/time/host_time.h"
#include "analysis/time/inference.h"
#include "base/alloc.h"
#include "knowledge/operator_name.h"

struct state {
    struct host_history history;
    struct host_time host;
    ARRAY(struct device_time) devices;
    struct histogram queue_depths;
    bool has_calls;
    int64_t first_call_ns;
};

static void take_call(struct state *state, struct analysis_context *context, const struct call *call) {
    state->first_call_ns = state->has_calls ? state->first_call_ns : call->start_ns;
    state->has_calls = true;
    if (call->flags & CALL_NESTED)
        return;
    uint32_t roles = 0;
    if (call_submits_work(call) || call_syncs(call)) {
        roles = roles_of_call(&context->roles, context->trace, call);
        if (roles & (ROLE_KERNEL | ROLE_GRAPH) &&
            call->start_ns < (context->trace->health.device_times_end_ns ?: INT64_MAX))
            histogram_add(&state->queue_depths, (int64_t)(state->history.submitted - state->history.started));
        idle_add_call(&state->history, call, roles);
        host_time_add(&state->host, context->steps, call, roles);
    }
    stream_holds_see_call(&state->history.stream_holds, call);
    int hold = idle_delay_kind(&state->history, call, roles);
    for (size_t i = 0; hold != DELAY_KIND_COUNT && i < state->devices.count; i++)
        idle_add_delay(&state->devices.items[i].history, hold, call);
}

static void take_op(struct state *state, struct analysis_context *context, const struct op *op) {
    struct device_time *own = NULL;
    struct gap_context gap_context = {0};
    array_each(timeline, &state->devices) {
        own = timeline->device == op->device ? timeline : own;
        gap_context.others_busy |= timeline->device != op->device && timeline->history.end_ns >= op->call.start_ns;
    }
    if (!own) {
        array_push(&state->devices, (struct device_time){.device = op->device});
        own = array_last(&state->devices);
        own->log = context->wants_timeline ? &context->slice_idle : NULL;
    }
    own->shares_host = state->devices.count > 1;
    gap_context.lost =
        context->trace->health.losses.count && trace_lost_between(context->trace, own->history.end_ns, op->start_ns);
    device_time_add(own, context->steps, &state->history, op, roles_of_op(&context->roles, context->trace, op),
                    gap_context);
}

static void fold(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    size_t next = 0;
    context->slice_idle.count = 0;
    array_each(op, &slice->ops) {
        for (; next < slice->calls.count && slice->calls.items[next].start_ns <= op->start_ns; next++)
            take_call(state, context, &slice->calls.items[next]);
        if (!(op->flags & OP_UNTIMED))
            take_op(state, context, op);
    }
    for (; next < slice->calls.count; next++)
        take_call(state, context, &slice->calls.items[next]);
}

static void add_idle_sites(struct analysis_context *context, const struct device_time *timeline) {
    for (enum time_category cause = FIRST_IDLE; cause < TIME_CATEGORY_COUNT; cause++) {
        const char *label = arena_printf(&context->scratch, "idle: %s", time_category_name(cause));
        for (uint32_t stack = 0; stack < timeline->by_stack[cause].count; stack++) {
            const struct idle_tally *tally = &timeline->by_stack[cause].items[stack];
            profile_add(context, stack, label, WEIGHT_IDLE_NS, tally->total_ns);
            if (tally->total_ns && cause != IDLE_QUEUED)
                array_push(
                    &context->summary->timing.idle_sites,
                    (struct idle_site){cause, site_of(context, stack), tally->gaps, tally->total_ns, tally->steady_ns});
        }
    }
}

static void add_timeline(const struct state *state, struct analysis_context *context, const struct device_time *device,
                         const uint8_t *kinds) {
    const struct steps *steps = context->steps;
    const struct step_log *host = &state->host.step_log;
    bool saw_start = host->entries.count && !selection_filters_events(&context->summary->selection);
    struct device_timeline timeline = {
        .process = context->process,
        .device = device ? device->device : UNKNOWN,
        .source = steps->source,
        .block_repeats = steps->block_repeats,
        .start_up_ns = saw_start ? MAX(steps->list.items[0].start_ns - state->first_call_ns, 0) : UNKNOWN,
    };
    if (device) {
        timeline.whole = device->whole;
        timeline.steady = device->steady;
        add_idle_sites(context, device);
    }
    groups_summarize(&timeline, context, device ? &device->step_log : host, host, kinds);
    array_push(&context->summary->timing.timelines, timeline);
}

static void add_note(struct analysis_context *context, const char *text) {
    array_push(&context->process->notes, (struct process_note){NOTE_INFO, summary_keep(context->summary, text)});
}

static void note_steps(struct analysis_context *context) {
    const struct steps *steps = context->steps;
    if (steps->source == STEP_SOURCE_MARKS && !steps->list.count &&
        !selection_filters_events(&context->summary->selection))
        add_note(context, arena_printf(&context->scratch, "No range is named '%s', so no steps are marked.",
                                       steps->options.range ?: PROFILER_STEP_RANGE));
    if (steps->overflowed)
        add_note(context, arena_printf(&context->scratch, "Only the first %d steps are counted as steps.", MAX_STEPS));
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    const struct steps *steps = context->steps;
    host_time_close(&state->host, steps);
    const struct step_log *fullest = state->devices.count ? &state->devices.items[0].step_log : &state->host.step_log;
    array_each(timeline, &state->devices) {
        device_time_close(timeline, steps);
        fullest = timeline->step_log.entries.count > fullest->entries.count ? &timeline->step_log : fullest;
    }

    uint8_t *kinds = xcalloc(steps->list.count + 1, sizeof *kinds);
    for (size_t i = 0; i < steps->list.count; i++)
        kinds[i] = steps->list.items[i].kind;
    inference_classify(fullest, steps, kinds);
    array_each(timeline, &state->devices) {
        add_timeline(state, context, timeline, kinds);
    }
    if (state->devices.count)
        histogram_merge(&context->summary->timing.queue_depths, &state->queue_depths);
    else if (state->host.step_log.entries.count)
        add_timeline(state, context, NULL, kinds);
    free(kinds);
    note_steps(context);
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_each(timeline, &state->devices) {
        device_time_free(timeline);
    }
    array_free(&state->devices);
    array_free(&state->history.has_run);
    step_log_free(&state->host.step_log);
    histogram_free(&state->queue_depths);
}

const struct analysis timing_analysis = {sizeof(struct state), fold, finish, release};
