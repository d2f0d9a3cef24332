#include "import/loaded/recording.h"

#include <stdio.h>

#include "base/alloc.h"
#include "knowledge/cuda_function.h"

struct recording *recording_new(const struct input *input, struct trace *trace) {
    struct recording *recording = xcalloc(1, sizeof *recording);
    *recording = (struct recording){.trace = trace, .slice_events = input->slice_events};
    return recording;
}

void recording_name_call(struct recording *recording, struct call *call, const char *name, size_t length) {
    call->name = strtab_intern(&recording->trace->strings, name, length);
    uint8_t *known = array_at(&recording->kind_of_name, call->name);
    *known = *known ?: 1 + call_kind_of(name);
    call->kind = *known - 1;
    if ((call->kind == CALL_COPY || call->kind == CALL_MEMSET) && !api_has_trait(name, API_ASYNC))
        call->flags |= CALL_BLOCKING;
}

struct span *recording_add_scope(struct recording *recording, const struct range *range) {
    bool is_operator = range->kind == RANGE_OPERATOR;
    struct location location = {.kind = is_operator ? LOCATION_OPERATOR : LOCATION_RANGE, .function = range->name};
    array_push(&recording->spans, (struct span){
                                      .start_ns = range->start_ns,
                                      .end_ns = range->end_ns,
                                      .thread = range->thread,
                                      .location = stacks_add_location(&recording->trace->stacks, location),
                                      .order = (uint32_t)recording->spans.count,
                                      .kind = is_operator ? SPAN_OPERATOR : SPAN_ANNOTATION,
                                  });
    return array_last(&recording->spans);
}

void recording_set_version(struct recording *recording, const char *name, const char *version) {
    if (*version)
        trace_set_property(recording->trace, &recording->trace->versions, name, version);
}

void recording_set_cuda_version(struct recording *recording, const char *name, int64_t number) {
    char version[48];
    snprintf(version, sizeof version, "%ld.%ld", number / 1000, number % 1000 / 10);
    recording_set_version(recording, name, number > 0 ? version : "");
}

static int calls_by_start(const void *left, const void *right) {
    const struct call *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns)
               ?: COMPARE(b->end_ns, a->end_ns) ?: COMPARE(a->correlation, b->correlation) ?: COMPARE(a->name, b->name);
}

static int ops_by_start(const void *left, const void *right) {
    const struct op *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns)
               ?: COMPARE(a->correlation, b->correlation) ?: COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->name, b->name);
}

static int ranges_by_end(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns) ?: COMPARE(b->start_ns, a->start_ns) ?: COMPARE(a->name, b->name) ?: COMPARE(a->scope, b->scope);
}

/* The formats do not say which stream a call is on, so any call made during a capture counts as captured, until it
 * turns out to have an op. */
static void flag_captured_calls(struct recording *recording) {
    int open_captures = 0;
    array_each(call, &recording->events.calls) {
        if (call->kind == CALL_OTHER) {
            const char *name = trace_text(recording->trace, call->name);
            open_captures += api_has_trait(name, API_BEGINS_CAPTURE);
            open_captures -= open_captures && api_has_trait(name, API_ENDS_CAPTURE);
        } else if (open_captures) {
            call->flags |= CALL_CAPTURED;
        }
    }
}

/* A second cudaProfilerStart changes nothing, and with no cudaProfilerStop the range lasts to the end. */
static void add_profiler_ranges(struct recording *recording) {
    struct range range = {.kind = RANGE_ANNOTATION};
    int64_t last_ns = 0;
    array_each(call, &recording->events.calls) {
        last_ns = MAX(last_ns, call->end_ns);
        const char *name = call->kind == CALL_OTHER && !call->status ? trace_text(recording->trace, call->name) : "";
        if (!range.name && api_has_trait(name, API_STARTS_PROFILER)) {
            range.name = strtab_id(&recording->trace->strings, PROFILER_RANGE_NAME);
            range.start_ns = call->end_ns;
            range.thread = call->thread;
        } else if (range.name && api_has_trait(name, API_STOPS_PROFILER)) {
            range.end_ns = MAX(call->end_ns, range.start_ns);
            array_push(&recording->events.ranges, range);
            range.name = 0;
        }
    }
    if (range.name) {
        range.end_ns = last_ns;
        array_push(&recording->events.ranges, range);
    }
}

/* A runtime call and the driver call inside it can share an id. The outer one comes first, and gets the ops. */
static void join_ops_to_calls(struct recording *recording) {
    struct idmap call_ids = {0};
    for (size_t i = 0; i < recording->events.calls.count; i++) {
        uint32_t *id = idmap_slot(&call_ids, recording->events.calls.items[i].correlation);
        if (!*id)
            *id = (uint32_t)i + 1;
    }
    array_each(op, &recording->events.ops) {
        uint32_t id = op->correlation ? idmap_get(&call_ids, op->correlation) : 0;
        if (!id)
            continue;
        struct call *call = &recording->events.calls.items[id - 1];
        call->flags &= ~CALL_CAPTURED;
        call->device = (uint16_t)(op->device + 1);
        op->call = submission_of(call);
        op->cost_id = call->cost_id;
        op->flags |= OP_HAS_CALL;
        if (call->kind != CALL_GRAPH_LAUNCH) { /* the formats put these on the op alone */
            call->kernel = op->name;
            call->stream = op->stream;
            call->bytes = op->bytes;
            call->direction = op->direction;
            call->host_memory = op->host_memory;
        }
    }
    idmap_free(&call_ids);
}

static bool launches_anything(const struct recording *recording) {
    return array_find(call, &recording->events.calls, call->kind == CALL_LAUNCH || call->kind == CALL_GRAPH_LAUNCH);
}

static void note_missing_data(const struct recording *recording) {
    struct trace *trace = recording->trace;
    if (recording->malformed_events)
        trace_note(trace, NOTE_LOSS, "Events left out for an impossible time, size or device: %ld.",
                   recording->malformed_events);
    if (!recording->events.ops.count && launches_anything(recording))
        trace->health.no_device_times = strtab_id(&trace->strings, "the profiler recorded no GPU activity");
}

void recording_finish(struct recording *recording) {
    array_sort(&recording->events.calls, calls_by_start);
    array_sort(&recording->events.ops, ops_by_start);
    recording_assign_origins(recording);
    recording_merge_polling(recording);
    add_profiler_ranges(recording);
    array_sort(&recording->events.ranges, ranges_by_end);
    recording_sample_python(recording);
    array_free(&recording->spans);
    flag_captured_calls(recording);
    join_ops_to_calls(recording);
    recording_find_collectives(recording);
    note_missing_data(recording);
}

int recording_read(void *user_data, const struct slice_sink *sink, struct error *err __attribute__((unused))) {
    const struct recording *recording = user_data;
    slice_feed(event_lists_view(&recording->events), recording->slice_events, sink);
    return 0;
}

struct interval recording_extent(void *user_data) {
    const struct recording *recording = user_data;
    struct slice whole = event_lists_view(&recording->events);
    whole.memory.count = 0; /* memory events do not count in Zernel's own traces either */
    return slice_extent(&whole);
}

void recording_free(void *user_data) {
    struct recording *recording = user_data;
    event_lists_free(&recording->events);
    array_free(&recording->spans);
    array_free(&recording->collective_details);
    array_free(&recording->kind_of_name);
    idmap_free(&recording->thread_names);
    free(recording);
}
