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

row_converter *const row_converters[TRACE_TABLE_END] = {
    [TRACE_ALIASES] = add_alias,
    [TRACE_RANGES] = add_nvtx_event,
    [TRACE_GPU_SAMPLES] = add_gpu_sample,
    [TRACE_THREAD_SAMPLES] = add_thread_sample,
    [TRACE_HOST_SAMPLES] = add_host_sample,
    [TRACE_COLLECTIVES] = add_collective,
};
