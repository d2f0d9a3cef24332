#include "import/zernel/converters.h"

#include "import/zernel/collectives.h"

static void add_alias(struct decoded_chunk *decoded, const void *data) {
    const struct trace_alias *row = data;
    array_push(&decoded->aliases, (struct correlation_alias){(int64_t)row->time_ns, (uint32_t)row->correlation,
                                                             (uint32_t)row->call_correlation});
}

static void add_nvtx_event(struct decoded_chunk *decoded, const void *data) {
    const struct trace_range *row = data;
    const char *text = table_text(&decoded->table, row->text_bytes);
    if (!text || row->action < TRACE_RANGE_PUSH || row->action > TRACE_RANGE_MARK) {
        decoded->unknown_rows++;
        return;
    }
    struct nvtx_event event = {
        .time_ns = (int64_t)row->time_ns,
        .id = row->id,
        .domain = (uint32_t)row->domain,
        .thread = (uint32_t)row->thread,
        .action = row->action,
    };
    array_push(&decoded->nvtx_events, (struct nvtx_event_with_text){event, text, row->text_bytes});
}

static void add_collective(struct decoded_chunk *decoded, const void *data) {
    array_push(&decoded->events.collectives, collective_of_row(data));
}

_Static_assert((int)STATE_BLOCKED == (int)TRACE_THREAD_BLOCKED, "the model numbers states as the format does");

static void add_stack_sample(struct decoded_chunk *decoded, const void *data) {
    const struct trace_stack_sample *row = data;
    struct stack_sample sample = {
        .start_ns = (int64_t)row->start_ns,
        .end_ns = (int64_t)(row->start_ns + row->duration_ns),
        .origin = {.python = (uint32_t)row->python_stack, .native = (uint32_t)row->native_stack},
        .thread = (uint32_t)row->thread,
        .child = (uint32_t)row->child,
        .name = (uint32_t)row->name,
        .gil_holder = (uint32_t)row->gil_holder,
        .state = row->state < THREAD_STATE_COUNT ? (uint8_t)row->state : STATE_UNKNOWN,
        .flags = row->flags & TRACE_SAMPLE_CONTINUES ? STACK_SAMPLE_CONTINUES : 0,
    };
    array_push(&decoded->events.stack_samples, sample);
}

row_converter *const row_converters[TRACE_TABLE_END] = {
    [TRACE_ALIASES] = add_alias,
    [TRACE_RANGES] = add_nvtx_event,
    [TRACE_GPU_SAMPLES] = add_gpu_sample,
    [TRACE_THREAD_SAMPLES] = add_thread_sample,
    [TRACE_HOST_SAMPLES] = add_host_sample,
    [TRACE_COLLECTIVES] = add_collective,
    [TRACE_STACK_SAMPLES] = add_stack_sample,
};
