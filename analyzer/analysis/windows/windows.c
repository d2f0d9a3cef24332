/* Keeps each process's windows. */
#include "analysis/windows/pick.h"
#include "analysis/windows/window_collector.h"

enum {
    TYPICAL_EVENTS = 1 << 18, /* in each list */
    OTHER_EVENTS = 1 << 16,
    RUN_EVENTS = 1 << 21, /* calls and ops over all processes, past which no further one keeps any */
    EARLY_LAUNCHES = 512,
};

struct state {
    bool begun;
    struct step_run runs[WINDOW_KIND_COUNT];
    struct window_collector catches[WINDOW_KIND_COUNT];
    struct histogram early_launches;

    /* With no steps */
    struct window_collector later;
    size_t calls, next_try;
};

static void begin(struct state *state, const struct steps *steps) {
    state->begun = true;
    if (!steps->list.count) {
        state->catches[WINDOW_TYPICAL] =
            (struct window_collector){ALL_TIME, .limit = TYPICAL_EVENTS, .full_ns = INT64_MAX};
        state->next_try = 2 * (size_t)TYPICAL_EVENTS;
        return;
    }
    windows_pick(steps, state->runs);
    for (enum window_kind kind = 0; kind < WINDOW_KIND_COUNT; kind++) {
        const struct step *first = &steps->list.items[state->runs[kind].first];
        state->catches[kind] = (struct window_collector){
            .host = {first->start_ns, first[state->runs[kind].count - 1].end_ns},
            .limit = kind == WINDOW_TYPICAL ? TYPICAL_EVENTS : OTHER_EVENTS,
            .full_ns = INT64_MAX,
        };
    }
}

static void prefer_later(struct state *state) {
    bool is_full = state->later.limit && state->later.full_ns != INT64_MAX;
    window_collector_free(is_full ? &state->catches[WINDOW_TYPICAL] : &state->later);
    if (is_full)
        state->catches[WINDOW_TYPICAL] = state->later;
    state->later = (struct window_collector){0};
}

/* The start of a long run is not typical of it, and its length is not known yet. So a new window is begun each time
 * that the count of calls doubles, and the last to fill up is kept. */
static void try_later(struct state *state, const struct slice *slice, struct interval ops, const idle_log *idle) {
    for (; state->next_try && state->next_try < state->calls + slice->calls.count; state->next_try *= 2) {
        window_collector_add(&state->later, slice, ops);
        window_collector_add_idle(&state->later, idle);
        prefer_later(state);
        struct interval host = {slice->calls.items[state->next_try - state->calls].start_ns + 1, INT64_MAX};
        state->later = (struct window_collector){host, .late = true, .limit = TYPICAL_EVENTS, .full_ns = INT64_MAX};
    }
    state->calls += slice->calls.count;
    window_collector_add(&state->later, slice, ops);
    window_collector_add_idle(&state->later, idle);
}

static void fold(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    if (!state->begun)
        begin(state, context->steps);
    for (size_t i = 0; i < slice->calls.count && state->early_launches.count < EARLY_LAUNCHES; i++) {
        const struct call *call = &slice->calls.items[i];
        if (call->kind == CALL_LAUNCH && call_submits_work(call))
            histogram_add(&state->early_launches, call->end_ns - call->start_ns);
    }
    struct interval ops = ops_extent(slice);
    for (enum window_kind kind = 0; kind < WINDOW_KIND_COUNT; kind++) {
        window_collector_add(&state->catches[kind], slice, ops);
        window_collector_add_idle(&state->catches[kind], &context->slice_idle);
    }
    try_later(state, slice, ops, &context->slice_idle);
}

/* Those of the run that were caught whole. */
static void keep_steps(struct window *window, const struct steps *steps, struct step_run run) {
    for (size_t i = run.first; i < run.first + run.count && steps->list.items[i].end_ns <= window->host.end_ns; i++) {
        bool counted = i > run.first && steps->list.items[i].kind == run.kind;
        array_push(&window->steps, (struct window_step){steps->list.items[i], counted});
        window->counted_steps += counted;
    }
    if (!window->steps.count)
        return;
    window->host.end_ns = array_last(&window->steps)->step.end_ns;
    if (!window->counted_steps) {
        window->steps.items->counted = true;
        window->counted_steps = 1;
    }
}

/* Once, for the first process that finds no room. */
static void note_left_out(struct summary *summary) {
    size_t before = summary->processes.count - 1;
    if (!summary->processes.items[before - 1]->kept.windows[WINDOW_TYPICAL].trace)
        return;
    const char *note = arena_printf(
        &summary->arena,
        "Replay, and the findings that need it, cover only the first %zu processes. To see another, select it with --rank.",
        before);
    array_push(&summary->notes, (struct process_note){NOTE_INFO, note});
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    struct summary *summary = context->summary;
    struct kept_windows *kept = &context->process->kept;
    trace_init(&kept->trace);
    kept->early_launch_ns = histogram_percentile(&state->early_launches, 25);
    if (summary->window_events >= RUN_EVENTS) {
        note_left_out(summary);
        return;
    }
    prefer_later(state);
    for (enum window_kind kind = 0; kind < WINDOW_KIND_COUNT; kind++) {
        struct window_collector *collector = &state->catches[kind];
        struct window *window = &kept->windows[kind];
        window->host = (struct interval){collector->host.start_ns, MIN(collector->host.end_ns, collector->full_ns)};
        keep_steps(window, context->steps, state->runs[kind]);
        window->partial = collector->limit && !window->steps.count && collector->full_ns != INT64_MAX;
        window_collector_finish(collector, context, kept, window);
        summary->window_events += window->events.calls.count + window->events.ops.count;
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    for (enum window_kind kind = 0; kind < WINDOW_KIND_COUNT; kind++)
        window_collector_free(&state->catches[kind]);
    window_collector_free(&state->later);
    histogram_free(&state->early_launches);
}

const struct analysis windows_analysis = {sizeof(struct state), fold, finish, release};
