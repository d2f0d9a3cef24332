/* Writes Chrome's trace event JSON in torch.profiler's layout, so that the tools for those files read it too. */
#include "base/json_writer.h"
#include "export/export.h"

static const int64_t DAY_NS = 86400 * INT64_C(1000000000);

/* The track of steps takes a thread id above those of all real threads and streams, and the tracks of states follow it.
 * They cannot share their threads' rows, where spans must nest. */
static const int64_t STEPS_TID = INT64_C(1) << 30;

struct writer {
    struct json_writer *json;
    FILE *out;
    int64_t base_ns; /* times count from this, since those from 1970 have too many digits for a double */
};

static void write_microseconds(struct writer *writer, const char *key, int64_t ns) {
    json_write_number(writer->json, key, "%s%ld.%03ld", ns < 0 ? "-" : "", labs(ns) / 1000, labs(ns) % 1000);
}

static void write_time(struct writer *writer, int64_t time_ns) {
    if (writer->base_ns == UNKNOWN)
        writer->base_ns = MAX(time_ns / DAY_NS - 1, 0) * DAY_NS;
    write_microseconds(writer, "ts", time_ns - writer->base_ns);
}

static void write_triple(struct writer *writer, const char *key, int64_t x, int64_t y, int64_t z) {
    json_begin_array(writer->json, key);
    json_write_integer(writer->json, NULL, x);
    json_write_integer(writer->json, NULL, y);
    json_write_integer(writer->json, NULL, z);
    json_end_array(writer->json);
}

static int64_t tid_of(const struct track *track) {
    if (track->kind == TRACK_STATES)
        return STEPS_TID + track->id;
    return track->kind == TRACK_STEPS ? STEPS_TID : track->number;
}

static void open_event(struct writer *writer, const char *phase, const char *name, uint32_t group, int64_t tid) {
    json_begin_object(writer->json, NULL);
    json_write_string(writer->json, "ph", phase);
    json_write_string(writer->json, "name", name);
    json_write_integer(writer->json, "pid", group);
    json_write_integer(writer->json, "tid", tid);
}

static void close_event(struct writer *writer, int open_objects) {
    while (open_objects--)
        json_end_object(writer->json);
    putc_unlocked('\n', writer->out);
}

static void write_name(struct writer *writer, const char *what, uint32_t group, int64_t tid, const char *name) {
    open_event(writer, "M", what, group, tid);
    json_begin_object(writer->json, "args");
    json_write_string(writer->json, "name", name);
    close_event(writer, 2);
}

static void write_group(void *user_data, uint32_t group, const char *name) {
    write_name(user_data, "process_name", group, 0, name);
}

/* A thread's ranges and calls share a row, where they nest. */
static void write_track(void *user_data, const struct track *track) {
    if (track->kind != TRACK_COUNTER && track->kind != TRACK_RANGES)
        write_name(user_data, "thread_name", track->group, tid_of(track), track->name);
}

static void write_flow(struct writer *writer, const struct span *span) {
    open_event(writer, span->flow_out ? "s" : "f", "ac2g", span->track->group, tid_of(span->track));
    json_write_string(writer->json, "cat", "ac2g");
    json_write_integer(writer->json, "id", (int64_t)(span->flow_out ?: span->flow_in));
    write_time(writer, span->start_ns);
    if (span->flow_in)
        json_write_string(writer->json, "bp", "e");
    close_event(writer, 1);
}

static void write_span(void *user_data, const struct span *span) {
    struct writer *writer = user_data;
    open_event(writer, "X", span->name, span->track->group, tid_of(span->track));
    json_write_string(writer->json, "cat", span->category);
    write_time(writer, span->start_ns);
    write_microseconds(writer, "dur", span->end_ns - span->start_ns);
    if (span->stack)
        json_write_integer(writer->json, "sf", span->stack);
    json_begin_object(writer->json, "args");
    for (const struct argument *argument = span->arguments; argument->key; argument++)
        argument->text ? json_write_string(writer->json, argument->key, argument->text)
                       : json_write_integer(writer->json, argument->key, argument->number);
    if (span->op && span->op->grid[0]) {
        write_triple(writer, "grid", span->op->grid[0], span->op->grid[1], span->op->grid[2]);
        write_triple(writer, "block", span->op->block[0], span->op->block[1], span->op->block[2]);
    }
    close_event(writer, 2);
    if (span->flow_out || span->flow_in)
        write_flow(writer, span);
}

static void write_counter(void *user_data, const struct track *track, int64_t time_ns, double value) {
    struct writer *writer = user_data;
    open_event(writer, "C", track->name, track->group, 0);
    write_time(writer, time_ns);
    json_begin_object(writer->json, "args");
    json_write_real(writer->json, "value", value);
    close_event(writer, 2);
}

/* The run kept no weights, so its flame graph holds just the frames that spans refer to. */
static void write_stack_frames(struct writer *writer, const struct flame_graph *flame_graph) {
    json_begin_object(writer->json, "stackFrames");
    for (uint32_t frame = 1; frame < flame_graph->stacks.frames.count; frame++) {
        struct arena arena = {0};
        uint32_t parent = stacks_parent(&flame_graph->stacks, frame);
        json_begin_object(writer->json, arena_printf(&arena, "%u", frame));
        json_write_string(writer->json, "name", frame_text(&arena, flame_graph, frame));
        if (parent)
            json_write_string(writer->json, "parent", arena_printf(&arena, "%u", parent));
        close_event(writer, 1);
        arena_free(&arena);
    }
    json_end_object(writer->json);
}

static int begin(struct export *export) {
    struct writer *writer = export->state;
    *writer = (struct writer){json_writer_new(export->out, false), export->out, UNKNOWN};
    json_begin_object(writer->json, NULL);
    json_begin_array(writer->json, "traceEvents");
    return 0;
}

static int end(struct export *export) {
    struct writer *writer = export->state;
    json_end_array(writer->json);
    if (export->flame_graph->stacks.frames.count > 1)
        write_stack_frames(writer, export->flame_graph);
    json_write_integer(writer->json, "baseTimeNanoseconds", MAX(writer->base_ns, 0));
    close_event(writer, 1);
    json_writer_free(writer->json);
    return 0;
}

static const struct track_format tracks = {write_group, write_track, write_span, write_counter};
const struct exporter chrome_exporter = {"chrome", "timeline.json",  sizeof(struct writer), begin,
                                         end,      .tracks = &tracks};
