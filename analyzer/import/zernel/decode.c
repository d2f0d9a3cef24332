#include "import/zernel/decode.h"

#include "base/time_sort.h"
#include "import/zernel/collectives.h"
#include "import/zernel/rows.h"
#include "import/zernel/samples.h"

struct decoding {
    struct batch *batch;
    struct chunk_table *table;
    const struct chunk_index *index;
    const struct index_entry *entry;
};

/* The order of reading rests on each chunk's first_ns, so an event before that cannot be let through. */
static inline int64_t start_time(const struct decoding *decoding, int64_t time_ns) {
    if (time_ns < decoding->entry->first_ns)
        table_fault(decoding->table, "it has an event from before the time in its header");
    return to_epoch_ns(decoding->index, time_ns);
}

static void decode_calls(const struct decoding *decoding) {
    struct batch *batch = decoding->batch;
    array_reserve(&batch->calls, batch->calls.count + decoding->table->rows);
    table_each(struct trace_call, row, decoding->table) {
        struct call *call = &batch->calls.items[batch->calls.count++];
        call_of_row(call, row, &decoding->index->names, decoding->table);
        call->start_ns = start_time(decoding, call->start_ns);
        call->end_ns = to_epoch_ns(decoding->index, call->end_ns);
        if (launch_implies_collective(call, &decoding->index->names))
            array_push(&batch->collectives, collective_of_launch(call, &decoding->index->names));
    }
}

static void decode_collectives(const struct decoding *decoding) {
    table_each(struct trace_collective, row, decoding->table) {
        struct collective collective;
        collective_of_row(&collective, row, &decoding->index->names, decoding->table);
        collective.start_ns = start_time(decoding, collective.start_ns);
        collective.end_ns = to_epoch_ns(decoding->index, collective.end_ns);
        array_push(&decoding->batch->collectives, collective);
    }
}

static bool is_same_stream(const struct cupti_stream *a, const struct cupti_stream *b) {
    return a->stream == b->stream && a->context == b->context && a->device == b->device;
}

/* The shim writes ops stream by stream, so a chunk has few lanes. */
static uint32_t stream_position(struct batch *batch, const struct cupti_stream *stream) {
    if (!batch->streams.count || !is_same_stream(array_last(&batch->streams), stream))
        array_push(&batch->streams, *stream);
    return (uint32_t)batch->streams.count - 1;
}

static void decode_ops(const struct decoding *decoding) {
    struct batch *batch = decoding->batch;
    const struct chunk_index *index = decoding->index;
    array_reserve(&batch->ops, batch->ops.count + decoding->table->rows);
    table_each(struct trace_op, row, decoding->table) {
        struct op *op = &batch->ops.items[batch->ops.count];
        struct cupti_stream stream;
        if (!op_of_row(op, &stream, row, &index->names, decoding->table)) {
            batch->unknown_rows++;
            continue;
        }
        batch->ops.count++;
        op->stream = stream_position(batch, &stream);
        op->start_ns = start_time(decoding, op->start_ns);
        op->end_ns = to_epoch_ns(index, op->end_ns);
        if (!interval_holds(index->plausible_times, op->start_ns) ||
            !interval_holds(index->plausible_times, op->end_ns)) {
            op->flags |= OP_UNTIMED;
            op->end_ns = op->start_ns;
        }
    }
}

static void decode_aliases(const struct decoding *decoding) {
    table_each(struct trace_alias, row, decoding->table) {
        array_push(&decoding->batch->aliases, (struct alias){
                                                  .time_ns = start_time(decoding, (int64_t)row->time_ns),
                                                  .correlation = (uint32_t)row->correlation,
                                                  .call_correlation = (uint32_t)row->call_correlation,
                                              });
    }
}

static void decode_ranges(const struct decoding *decoding) {
    table_each(struct trace_range, row, decoding->table) {
        const char *text = table_text(decoding->table, row->text_bytes);
        if (!text || row->action < TRACE_RANGE_PUSH || row->action > TRACE_RANGE_MARK) {
            decoding->batch->unknown_rows++;
            continue;
        }
        struct nvtx_event event = {
            .time_ns = start_time(decoding, (int64_t)row->time_ns),
            .id = row->id,
            .domain = names_string(&decoding->index->names, decoding->table, row->domain),
            .thread = (uint32_t)row->thread,
            .action = row->action,
        };
        array_push(&decoding->batch->nvtx_events, (struct unnamed_nvtx_event){event, text, row->text_bytes});
    }
}

static void decode_memory(const struct decoding *decoding) {
    bool restating = decoding->entry->kind == INDEXED_RESTATED;
    table_each(struct trace_memory, row, decoding->table) {
        struct memory_event event;
        if ((row->action == TRACE_MEMORY_RESTATE) != restating)
            continue;
        if (!memory_of_row(&event, row, &decoding->index->names, decoding->table)) {
            decoding->batch->unknown_rows++;
            continue;
        }
        /* The writer restates what is live as it writes, and the rows that it writes next may be older than that. */
        if (restating && event.time_ns > decoding->entry->first_ns)
            event.flags &= ~MEMORY_EARLIER;
        event.time_ns = start_time(decoding, restating ? MAX(decoding->entry->first_ns, event.time_ns) : event.time_ns);
        array_push(&decoding->batch->memory_rows, event);
    }
}

static void decode_samples(const struct decoding *decoding) {
    struct sample sample;
    while (decoding->entry->kind == INDEXED_STATE && sample_next(&sample, &decoding->index->names, decoding->table)) {
        sample.start_ns = to_epoch_ns(decoding->index, sample.start_ns);
        sample.end_ns = start_time(decoding, sample.end_ns);
        sample.counted_ns = sample.end_ns - sample.start_ns;
        if (sample.counted_ns)
            array_push(&decoding->batch->samples, sample);
    }
}

static const struct {
    enum trace_chunk_kind chunk_kind;
    enum chunk_part part; /* the least that includes it */
    void (*decode)(const struct decoding *decoding);
} event_tables[TRACE_TABLE_END] = {
    [TRACE_MEMORY] = {TRACE_CHUNK_STATE, PART_ALL, decode_memory},
    [TRACE_CALLS] = {TRACE_CHUNK_EVENTS, PART_HOST, decode_calls},
    [TRACE_ALIASES] = {TRACE_CHUNK_EVENTS, PART_ALL, decode_aliases},
    [TRACE_OPS] = {TRACE_CHUNK_EVENTS, PART_ALL, decode_ops},
    [TRACE_RANGES] = {TRACE_CHUNK_EVENTS, PART_RANGES, decode_ranges},
    [TRACE_GPU_SAMPLES] = {TRACE_CHUNK_STATE, PART_ALL, decode_samples},
    [TRACE_THREAD_SAMPLES] = {TRACE_CHUNK_STATE, PART_ALL, decode_samples},
    [TRACE_HOST_SAMPLES] = {TRACE_CHUNK_STATE, PART_ALL, decode_samples},
    [TRACE_COLLECTIVES] = {TRACE_CHUNK_EVENTS, PART_HOST, decode_collectives},
};

int batch_decode(struct batch *batch, const struct chunk_index *index, const struct index_entry *entry,
                 const struct input *input, enum chunk_part part, struct error *err) {
    batch->calls.count = batch->ops.count = batch->streams.count = batch->aliases.count = 0;
    batch->nvtx_events.count = batch->memory_rows.count = batch->samples.count = batch->collectives.count = 0;
    batch->unknown_rows = 0;
    if (part == PART_NONE)
        return 0;
    if (entry->kind == INDEXED_GAP) {
        int64_t time_ns = to_epoch_ns(index, entry->first_ns);
        array_push(&batch->memory_rows, (struct memory_event){.time_ns = time_ns, .action = MEMORY_GAP});
        return 0;
    }

    struct segment *file = &batch->file;
    const char *path = input->paths[entry->segment];
    struct chunk chunk;
    if (file->path != path && segment_open_nth(file, input, entry->segment, err) < 0)
        return -1;
    if (segment_chunk_at(file, entry->offset, &chunk, err) != CHUNK_WHOLE)
        return error_set(err, "%s: the file changed while it was read", path);
    if (segment_load(file, &chunk, err) < 0)
        return -1;

    struct chunk_table *table = &batch->table;
    for (table_start(table, file->content.items, file->content.count); table_next(table);) {
        bool wanted = event_tables[table->type].decode && event_tables[table->type].part <= part;
        if (wanted && event_tables[table->type].chunk_kind == chunk.header.kind)
            event_tables[table->type].decode(&(struct decoding){batch, table, index, entry});
    }
    /* The timeline would sort them too, but only one thread can do that. */
    time_sort(batch->calls.items, batch->calls.count, sizeof *batch->calls.items);
    time_sort(batch->ops.items, batch->ops.count, sizeof *batch->ops.items);
    return table->fault ? segment_damaged(file, chunk.offset, table->fault, err) : 0;
}

void batch_free(struct batch *batch) {
    array_free(&batch->calls);
    array_free(&batch->ops);
    array_free(&batch->streams);
    array_free(&batch->aliases);
    array_free(&batch->nvtx_events);
    array_free(&batch->memory_rows);
    array_free(&batch->samples);
    array_free(&batch->collectives);
    segment_close(&batch->file);
}
