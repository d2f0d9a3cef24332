/* Writes Perfetto's own format: a packet for each track, each new string, and each start and end of a span. */
#include "base/text.h"
#include "export/export.h"
#include "export/perfetto.pb-c.h"

enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum string_table { CATEGORIES, NAMES, ANNOTATION_NAMES, ANNOTATION_TEXTS, FUNCTIONS, FILES, STRING_TABLE_COUNT };

/* Perfetto pairs an end with the latest start, so overlapping spans go on subtracks. It draws those with the same name
 * as one track. */
enum { MAX_SUBTRACKS = 256 };
typedef ARRAY(int64_t) subtrack_ends;

struct writer {
    FILE *out;
    struct arena arena;
    bool has_begun;
    ARRAY(uint8_t) bytes;
    struct strtab string_tables[STRING_TABLE_COUNT];
    ARRAY(subtrack_ends) subtracks; /* by track */
    const struct flame_graph *flame_graph;
    ARRAY(bool) has_location, has_stack; /* by id in the flame graph: it has been written */
};

static void write_packet(struct writer *writer, Perfetto__Packet *packet) {
    packet->sequence_id = 1;
    packet->sequence_flags = writer->has_begun ? NEEDS_STATE : STATE_CLEARED;
    writer->has_begun = true;
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.packet = packet;
    array_reserve(&writer->bytes, perfetto__trace__get_packed_size(&trace));
    fwrite_unlocked(writer->bytes.items, perfetto__trace__pack(&trace, writer->bytes.items), 1, writer->out);
}

static void write_interned(struct writer *writer, Perfetto__InternedData *data) {
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.interned = data;
    write_packet(writer, &packet);
}

static uint64_t intern(struct writer *writer, enum string_table table, const char *text) {
    struct strtab *known = &writer->string_tables[table];
    size_t count = known->texts.count;
    Perfetto__Interned entry = PERFETTO__INTERNED__INIT;
    text = *text ? text : "(unnamed)";
    entry.id = strtab_id(known, text);
    if (known->texts.count > count) {
        entry.text = (char *)text_valid(&writer->arena, text);
        Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
        Perfetto__Interned **fields[] = {&data.category,        &data.name,     &data.annotation_name,
                                         &data.annotation_text, &data.function, &data.file};
        *fields[table] = &entry;
        write_interned(writer, &data);
    }
    return entry.id;
}

/* What Perfetto calls a frame is a location here. Its ids must not be 0. */
static uint64_t intern_location(struct writer *writer, uint32_t stack) {
    const struct flame_graph *names = writer->flame_graph;
    const struct location *location = stacks_location(&names->stacks, stack);
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    frame.id = (uint64_t)names->stacks.frames.items[stack].location + 1;
    if (*array_at(&writer->has_location, frame.id))
        return frame.id;
    writer->has_location.items[frame.id] = true;
    frame.function_id = intern(writer, FUNCTIONS, strtab_text(&names->strings, location->function));
    frame.has_file_id = location->file != 0;
    frame.file_id = location->file ? intern(writer, FILES, strtab_text(&names->strings, location->file)) : 0;
    frame.has_line = (frame.line = location->line) != 0;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.frame = &frame;
    write_interned(writer, &data);
    return frame.id;
}

static uint64_t intern_stack(struct writer *writer, uint32_t innermost) {
    if (!innermost || *array_at(&writer->has_stack, innermost))
        return innermost;
    writer->has_stack.items[innermost] = true;
    uint64_t ids[MAX_FRAMES];
    Perfetto__Stack stack = PERFETTO__STACK__INIT;
    stack.id = innermost;
    for (uint32_t frame = innermost; frame && stack.n_frame_ids < MAX_FRAMES;
         frame = stacks_parent(&writer->flame_graph->stacks, frame))
        ids[MAX_FRAMES - ++stack.n_frame_ids] = intern_location(writer, frame);
    stack.frame_ids = ids + MAX_FRAMES - stack.n_frame_ids;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.stack = &stack;
    write_interned(writer, &data);
    return innermost;
}

static void write_descriptor(struct writer *writer, Perfetto__Track *track) {
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.track = track;
    write_packet(writer, &packet);
}

static void write_event(struct writer *writer, int64_t time_ns, Perfetto__Event *event) {
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.has_timestamp = true;
    packet.timestamp = (uint64_t)MAX(time_ns, 0);
    packet.event = event;
    write_packet(writer, &packet);
}

/* Groups have the odd ids, and subtracks the even ones. */
static uint64_t group_id(uint32_t group) {
    return 2 * (uint64_t)group + 1;
}

static uint64_t subtrack_id(const struct track *track, size_t subtrack) {
    return 2 * ((uint64_t)track->id * MAX_SUBTRACKS + subtrack);
}

static void write_group(void *user_data, uint32_t group, const char *name) {
    struct writer *writer = user_data;
    Perfetto__Process process = PERFETTO__PROCESS__INIT;
    process.pid = (int32_t)group;
    process.name = (char *)text_valid(&writer->arena, name);
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    track.id = group_id(group);
    track.process = &process;
    write_descriptor(writer, &track);
}

static void add_subtrack(void *user_data, const struct track *track) {
    struct writer *writer = user_data;
    subtrack_ends *ends = array_at(&writer->subtracks, track->id);
    Perfetto__Counter counter = PERFETTO__COUNTER__INIT;
    Perfetto__Track subtrack = PERFETTO__TRACK__INIT;
    subtrack.id = subtrack_id(track, ends->count);
    subtrack.name = (char *)text_valid(&writer->arena, track->name);
    subtrack.has_parent_id = true;
    subtrack.parent_id = group_id(track->group);
    subtrack.counter = track->kind == TRACK_COUNTER ? &counter : NULL;
    write_descriptor(writer, &subtrack);
    array_push(ends, 0);
}

static uint64_t subtrack_for(struct writer *writer, const struct span *span) {
    subtrack_ends *ends = &writer->subtracks.items[span->track->id];
    size_t subtrack = 0;
    while (subtrack < MIN(ends->count, MAX_SUBTRACKS - 1) && ends->items[subtrack] > span->start_ns)
        subtrack++;
    if (subtrack == ends->count)
        add_subtrack(writer, span->track);
    ends->items[subtrack] = span->end_ns;
    return subtrack_id(span->track, subtrack);
}

static void annotate(struct writer *writer, Perfetto__Event *event, Perfetto__Annotation *storage,
                     struct argument argument) {
    Perfetto__Annotation *annotation = event->annotations[event->n_annotations] = &storage[event->n_annotations];
    perfetto__annotation__init(annotation);
    annotation->name_id = intern(writer, ANNOTATION_NAMES, argument.key);
    annotation->has_number = !argument.text;
    annotation->number = argument.number;
    annotation->has_text_id = argument.text != NULL;
    annotation->text_id = argument.text ? intern(writer, ANNOTATION_TEXTS, argument.text) : 0;
    event->n_annotations++;
}

static void write_span(void *user_data, const struct span *span) {
    struct writer *writer = user_data;
    Perfetto__Event end = PERFETTO__EVENT__INIT;
    end.type = PERFETTO__EVENT__TYPE__END;
    end.track_id = subtrack_for(writer, span);

    Perfetto__Annotation storage[MAX_ARGUMENTS + 2], *annotations[COUNT_OF(storage)];
    Perfetto__Event begin = end;
    begin.type = PERFETTO__EVENT__TYPE__BEGIN;
    begin.has_category_id = begin.has_name_id = true;
    begin.category_id = intern(writer, CATEGORIES, span->category);
    begin.name_id = intern(writer, NAMES, span->name);
    begin.has_flow_id = (begin.flow_id = span->flow_out) != 0;
    begin.has_terminating_flow_id = (begin.terminating_flow_id = span->flow_in) != 0;
    begin.has_stack_id = (begin.stack_id = intern_stack(writer, span->stack)) != 0;
    begin.annotations = annotations;
    for (const struct argument *argument = span->arguments; argument->key; argument++)
        annotate(writer, &begin, storage, *argument);
    const struct op *op = span->op;
    if (op && op->grid[0]) {
        char shape[80];
        snprintf(shape, sizeof shape, "%u, %u, %u", op->grid[0], op->grid[1], op->grid[2]);
        annotate(writer, &begin, storage, (struct argument){"grid", .text = shape});
        snprintf(shape, sizeof shape, "%u, %u, %u", op->block[0], op->block[1], op->block[2]);
        annotate(writer, &begin, storage, (struct argument){"block", .text = shape});
    }
    write_event(writer, span->start_ns, &begin);
    write_event(writer, span->end_ns, &end);
}

static void write_counter(void *user_data, const struct track *track, int64_t time_ns, double value) {
    Perfetto__Event event = PERFETTO__EVENT__INIT;
    event.type = PERFETTO__EVENT__TYPE__COUNTER;
    event.track_id = subtrack_id(track, 0);
    event.has_counter_value = true;
    event.counter_value = value;
    write_event(user_data, time_ns, &event);
}

static int begin(struct export *export) {
    struct writer *writer = export->state;
    writer->out = export->out;
    writer->flame_graph = export->flame_graph;
    return 0;
}

static int end(struct export *export) {
    struct writer *writer = export->state;
    arena_free(&writer->arena);
    array_free(&writer->bytes);
    array_free(&writer->has_location);
    array_free(&writer->has_stack);
    for (size_t i = 0; i < STRING_TABLE_COUNT; i++)
        strtab_free(&writer->string_tables[i]);
    array_free_each(ends, &writer->subtracks, array_free(ends));
    return 0;
}

static const struct track_format tracks = {write_group, add_subtrack, write_span, write_counter};
const struct exporter perfetto_exporter = {"perfetto", "timeline.pftrace", sizeof(struct writer), begin,
                                           end,        .tracks = &tracks};
