/* Writes pprof's gzipped profile, with a sample type for every weight and one for the threads' wall time. Protobuf
 * messages can be joined end to end, so each part is written as a Profile of its own. */
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "export/export.h"
#include "export/pprof.pb-c.h"
#include "export/wall_time.h"

enum { WALL_NS = WEIGHT_COUNT, VALUE_COUNT, MAX_LABELS = 4 };

static const char *const UNITS[VALUE_COUNT] = {[WEIGHT_GPU_NS] = "nanoseconds",
                                               [WEIGHT_OPS] = "count",
                                               [WEIGHT_IDLE_NS] = "nanoseconds",
                                               [WEIGHT_PEAK_BYTES] = "bytes",
                                               [WALL_NS] = "nanoseconds"};

struct writer {
    const struct flame_graph *flame_graph;
    gzFile out;
    int64_t string_count;
    struct arena arena;
    ARRAY(uint8_t) bytes;
    ARRAY(uint64_t) stack;
    struct idmap functions; /* by name and file */
    uint32_t function_count;
    struct strtab label_texts;
    ARRAY(int64_t) label_strings; /* by the id in label_texts */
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
    for (unsigned weight = 0; weight < VALUE_COUNT; weight++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *types = &type;
        type.type = write_string(writer, weight == WALL_NS ? "wall" : weight_name(weight));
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

struct sample {
    int64_t values[VALUE_COUNT];
    Pprof__Label labels[MAX_LABELS];
    size_t label_count;
};

static void write_sample(struct writer *writer, uint32_t frame, struct sample *from) {
    Pprof__Label *labels[MAX_LABELS];
    for (size_t i = 0; i < from->label_count; i++)
        labels[i] = &from->labels[i];
    for (writer->stack.count = 0; frame; frame = stacks_parent(&writer->flame_graph->stacks, frame))
        array_push(&writer->stack, frame);
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *samples = &sample;
    sample.n_location_ids = writer->stack.count;
    sample.location_ids = writer->stack.items;
    sample.n_values = VALUE_COUNT;
    sample.values = from->values;
    sample.n_labels = from->label_count;
    sample.labels = labels;
    WRITE(writer, .n_samples = 1, .samples = &samples);
}

static void write_weights(struct writer *writer, uint32_t frame, const struct weights *weights) {
    struct sample sample = {0};
    if (memcmp(sample.values, weights->of, sizeof weights->of) == 0)
        return;
    memcpy(sample.values, weights->of, sizeof weights->of);
    write_sample(writer, frame, &sample);
}

static int64_t label_string(struct writer *writer, const char *text) {
    int64_t *string = array_at(&writer->label_strings, strtab_id(&writer->label_texts, text));
    return *string = *string ?: write_string(writer, text);
}

static void add_label(struct writer *writer, struct sample *sample, const char *key, const char *text) {
    Pprof__Label *label = &sample->labels[sample->label_count++];
    pprof__label__init(label);
    label->key = label_string(writer, key);
    label->text = label_string(writer, text);
}

/* Numbers are given as text, since pprof takes a numeric label for an amount, and scales it. */
static void write_wall_time(struct writer *writer, const struct wall_time *time) {
    struct sample sample = {.values[WALL_NS] = time->ns};
    add_label(writer, &sample, "thread", strtab_text(&writer->flame_graph->strings, time->thread));
    add_label(writer, &sample, "state", thread_state_name(time->state));
    if (time->child)
        add_label(writer, &sample, "child", arena_printf(&writer->arena, "%u", time->child));
    if (time->rank != UNKNOWN)
        add_label(writer, &sample, "rank", arena_printf(&writer->arena, "%ld", time->rank));
    write_sample(writer, time->frame, &sample);
}

static int write_profile(struct export *export, const wall_time_list *wall_times) {
    struct writer writer = {export->flame_graph, .out = must_have(gzdopen(dup(fileno(export->out)), "w"))};
    write_heading(&writer, export->weight, export->report);
    for (uint32_t frame = 1; frame < writer.flame_graph->stacks.frames.count; frame++)
        write_location(&writer, frame);
    for (uint32_t frame = 1; frame < writer.flame_graph->weights.count; frame++)
        write_weights(&writer, frame, &writer.flame_graph->weights.items[frame]);
    array_each(time, wall_times) {
        write_wall_time(&writer, time);
    }
    strtab_free(&writer.label_texts);
    array_free(&writer.label_strings);
    arena_free(&writer.arena);
    array_free(&writer.bytes);
    array_free(&writer.stack);
    idmap_free(&writer.functions);
    int status;
    gzerror(writer.out, &status);
    return gzclose(writer.out) || status ? error_set(export->err, "cannot write the profile: %m") : 0;
}

static int begin(struct export *export) {
    export->options.optional = wall_time_analysis(export->state);
    return 0;
}

static int end(struct export *export) {
    wall_time_list *wall_times = export->state;
    int rc = export->report ? write_profile(export, wall_times) : 0;
    array_free(wall_times);
    return rc;
}

const struct exporter pprof_exporter = {"pprof", "profile.pb.gz",          sizeof(wall_time_list), begin,
                                        end,     .wants_flame_graph = true};
