/* Writes pprof's gzipped profile, with every weight as a sample type. Protobuf messages can be joined end to end, so
 * each part is written as a Profile of its own. */
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "export/export.h"
#include "export/pprof.pb-c.h"

static const char *const UNITS[WEIGHT_COUNT] = {[WEIGHT_GPU_NS] = "nanoseconds",
                                                [WEIGHT_OPS] = "count",
                                                [WEIGHT_IDLE_NS] = "nanoseconds",
                                                [WEIGHT_PEAK_BYTES] = "bytes"};

struct writer {
    const struct flame_graph *flame_graph;
    gzFile out;
    int64_t string_count;
    struct arena arena;
    ARRAY(uint8_t) bytes;
    ARRAY(uint64_t) stack;
    struct idmap functions; /* by name and file */
    uint32_t function_count;
};

#define WRITE(writer, ...) \
    write_part(writer, &(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})

static void write_part(struct writer *writer, const Pprof__Profile *part) {
    array_reserve(&writer->bytes, pprof__profile__get_packed_size(part));
    gzfwrite(writer->bytes.items, pprof__profile__pack(part, writer->bytes.items), 1, writer->out);
}

static int64_t write_string(struct writer *writer, const char *text) {
    char *printable = (char *)text_printable(&writer->arena, text);
    WRITE(writer, .n_strings = 1, .strings = &printable);
    return writer->string_count++;
}

static void write_heading(struct writer *writer, enum weight shown, const struct report *report) {
    write_string(writer, "");
    array_each(text, &writer->flame_graph->strings.texts) {
        write_string(writer, *text);
    }
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *types = &type;
        type.type = write_string(writer, weight_name(weight));
        type.unit = write_string(writer, UNITS[weight]);
        WRITE(writer, .n_sample_types = 1, .sample_types = &types, .has_default_sample_type = weight == shown,
              .default_sample_type = type.type);
    }
    array_each(caution, &report->cautions) {
        int64_t comment = write_string(writer, *caution);
        WRITE(writer, .n_comments = 1, .comments = &comment);
    }
}

static uint32_t function_of(struct writer *writer, const struct location *location) {
    uint32_t *id = idmap_slot(&writer->functions, idmap_pair(location->function, location->file));
    if (!*id) {
        Pprof__Function function = PPROF__FUNCTION__INIT, *functions = &function;
        function.id = *id = ++writer->function_count;
        function.name = location->function;
        function.file = location->file;
        WRITE(writer, .n_functions = 1, .functions = &functions);
    }
    return *id;
}

/* Each frame of the tree is a location, under the frame's own id. */
static void write_location(struct writer *writer, uint32_t frame) {
    const struct location *source = stacks_location(&writer->flame_graph->stacks, frame);
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function_of(writer, source);
    line.line = source->line;
    Pprof__Location location = PPROF__LOCATION__INIT, *locations = &location;
    location.id = frame;
    location.line = &line;
    WRITE(writer, .n_locations = 1, .locations = &locations);
}

static void write_sample(struct writer *writer, uint32_t frame, struct weights weights) {
    if (memcmp(&weights, &(struct weights){0}, sizeof weights) == 0)
        return;
    for (writer->stack.count = 0; frame; frame = stacks_parent(&writer->flame_graph->stacks, frame))
        array_push(&writer->stack, frame);
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *samples = &sample;
    sample.n_location_ids = writer->stack.count;
    sample.location_ids = writer->stack.items;
    sample.n_values = WEIGHT_COUNT;
    sample.values = weights.of;
    WRITE(writer, .n_samples = 1, .samples = &samples);
}

static int end(struct export *export) {
    if (!export->report)
        return 0;
    struct writer writer = {export->flame_graph, .out = must_have(gzdopen(dup(fileno(export->out)), "w"))};
    write_heading(&writer, export->weight, export->report);
    for (uint32_t frame = 1; frame < writer.flame_graph->weights.count; frame++) {
        write_location(&writer, frame);
        write_sample(&writer, frame, writer.flame_graph->weights.items[frame]);
    }
    arena_free(&writer.arena);
    array_free(&writer.bytes);
    array_free(&writer.stack);
    idmap_free(&writer.functions);
    int status;
    gzerror(writer.out, &status);
    return gzclose(writer.out) || status ? error_set(export->err, "cannot write the profile: %m") : 0;
}

const struct exporter pprof_exporter = {"pprof", "profile.pb.gz", .end = end, .wants_flame_graph = true};
