#include "import/kineto/parse.h"

#include "base/json_reader.h"
#include "base/numbers.h"
#include "import/stream.h"
#include "model/bounds.h"

/* The limits are stated in docs/inputs.md. */
enum { MAX_TOKEN_MIB = 16, MAX_DEPTH = 64 };

/* What an open array or object is. */
enum place {
    IN_OTHER,
    IN_TOP,
    IN_EVENTS,
    IN_EVENT,
    IN_ARGS,
    IN_TRIPLE,
    IN_LIST,
    IN_ITEM,
    IN_DEVICES,
    IN_DEVICE,
    IN_DISTRIBUTED
};

/* A key names a field, or opens a place, or both. */
struct key {
    const char *text;
    size_t length;
    enum field field;
    enum place opens;
};

#define KEY(literal, ...) \
    { .text = literal, .length = sizeof(literal) - 1, __VA_ARGS__ }

/* At most 64 keys to a place. */
static const struct key *const keys_in[IN_DISTRIBUTED + 1] = {
    [IN_TOP] =
        (const struct key[]){
            KEY("traceEvents", .opens = IN_EVENTS),
            KEY("deviceProperties", .opens = IN_DEVICES),
            KEY("distributedInfo", .opens = IN_DISTRIBUTED),
            KEY("host_name", FIELD_HOST),
            KEY("cuda_runtime_version", FIELD_RUNTIME_VERSION),
            KEY("cuda_driver_version", FIELD_DRIVER_VERSION),
            KEY("cupti_version", FIELD_CUPTI_VERSION),
            {0},
        },
    [IN_EVENT] =
        (const struct key[]){
            KEY("ph", FIELD_PHASE),
            KEY("cat", FIELD_CATEGORY),
            KEY("name", FIELD_NAME),
            KEY("pid", FIELD_PID),
            KEY("tid", FIELD_TID),
            KEY("ts", FIELD_TS),
            KEY("dur", FIELD_DUR),
            KEY("args", .opens = IN_ARGS),
            {0},
        },
    [IN_ARGS] =
        (const struct key[]){
            KEY("correlation", FIELD_CORRELATION),
            KEY("device", FIELD_DEVICE),
            KEY("stream", FIELD_STREAM),
            KEY("graph id", FIELD_GRAPH),
            KEY("bytes", FIELD_BYTES),
            KEY("grid", FIELD_GRID, IN_TRIPLE),
            KEY("block", FIELD_BLOCK, IN_TRIPLE),
            KEY("registers per thread", FIELD_REGISTERS),
            KEY("shared memory", FIELD_SHARED_BYTES),
            KEY("Call stack", FIELD_CALL_STACK),
            KEY("Input Dims", FIELD_INPUT_DIMS, IN_LIST),
            KEY("Input dims", FIELD_INPUT_DIMS, IN_LIST),
            KEY("Input type", FIELD_INPUT_TYPES, IN_LIST),
            KEY("Concrete Inputs", FIELD_INPUT_VALUES, IN_LIST),
            KEY("name", FIELD_ARG_NAME),
            KEY("Bytes", FIELD_BYTES),
            KEY("Addr", FIELD_ADDRESS),
            KEY("Device Id", FIELD_DEVICE),
            KEY("Device Type", FIELD_DEVICE_TYPE),
            KEY("Total Allocated", FIELD_TOTAL_ALLOCATED),
            KEY("Total Reserved", FIELD_TOTAL_RESERVED),
            KEY("Collective name", FIELD_COLLECTIVE),
            KEY("dtype", FIELD_ELEMENT_TYPE),
            KEY("In msg nelems", FIELD_IN_ELEMENTS),
            KEY("Out msg nelems", FIELD_OUT_ELEMENTS),
            KEY("Process Group Name", FIELD_GROUP_NAME),
            KEY("Process Group Ranks", FIELD_GROUP_RANKS),
            KEY("Rank", FIELD_GROUP_RANK),
            KEY("Group size", FIELD_GROUP_SIZE),
            {0},
        },
    [IN_DEVICE] =
        (const struct key[]){
            KEY("id", FIELD_DEVICE),
            KEY("name", FIELD_NAME),
            KEY("totalGlobalMem", FIELD_BYTES),
            KEY("computeMajor", FIELD_COMPUTE_MAJOR),
            KEY("computeMinor", FIELD_COMPUTE_MINOR),
            KEY("numSms", FIELD_SM_COUNT),
            {0},
        },
    [IN_DISTRIBUTED] =
        (const struct key[]){
            KEY("rank", FIELD_RANK),
            KEY("world_size", FIELD_WORLD_SIZE),
            KEY("nccl_version", FIELD_NCCL_VERSION),
            {0},
        },
};

enum { KEY_HASHES = 256 };

struct parser {
    const struct object_sink *sink;
    struct object top, inner;
    enum place places[MAX_DEPTH + 1]; /* by depth; the first is outside the document */
    int depth;
    struct key key;     /* of the value that comes next; zeroed if it is of no interest */
    int triple_filled;  /* elements seen of the open triple */
    enum field list;    /* the one that is open */
    bool made_progress; /* a token ended in this chunk */
    uint64_t candidates[COUNT_OF(keys_in)][KEY_HASHES]; /* by place and hash, a bit for each key to compare */
};

static size_t key_hash(const char *text, size_t length) {
    return length ? ((unsigned char)text[0] * 7 + (unsigned char)text[length - 1] * 3 + length) % KEY_HASHES : 0;
}

static void index_keys(struct parser *parser) {
    for (size_t place = 0; place < COUNT_OF(keys_in); place++)
        for (const struct key *key = keys_in[place]; key && key->text; key++)
            parser->candidates[place][key_hash(key->text, key->length)] |= (uint64_t)1 << (key - keys_in[place]);
}

static int on_key(void *user_data, const unsigned char *text, size_t length) {
    struct parser *parser = user_data;
    parser->key = (struct key){0};
    enum place place = parser->places[parser->depth];
    for (uint64_t left = parser->candidates[place][key_hash((const char *)text, length)]; left; left &= left - 1) {
        const struct key *key = &keys_in[place][__builtin_ctzll(left)];
        if (key->length == length && memcmp(key->text, text, length) == 0)
            parser->key = *key;
    }
    return true;
}

static void add_to_list(struct parser *parser, const char *text, size_t length, char end) {
    enum { MAX_LIST_BYTES = 1024 };

    __typeof__(parser->inner.values[0]) *list = &parser->inner.values[parser->list];
    array_reserve(list, MAX_LIST_BYTES);
    if (list->count + length + 2 <= MAX_LIST_BYTES)
        memcpy(mempcpy(list->items + list->count, text, length), (char[]){end, '\0'}, 2);
    list->count += length + 1;
}

static int on_number(void *user_data, const char *text, size_t length) {
    struct parser *parser = user_data;
    parser->made_progress = true;
    enum place place = parser->places[parser->depth];
    if (place == IN_LIST || place == IN_ITEM)
        add_to_list(parser, text, length, place == IN_LIST ? LIST_ITEM_END : ',');
    int field = parser->key.field;
    if (!field || (place == IN_TRIPLE && parser->triple_filled == 3))
        return true;
    if (length > MAX_NAME_BYTES)
        return false;
    if (place == IN_TRIPLE)
        field += parser->triple_filled++;

    struct object *object = place == IN_TOP ? &parser->top : &parser->inner;
    object->present |= (uint64_t)1 << field;
    array_reserve(&object->values[field], length + 1);
    *(char *)mempcpy(object->values[field].items, text, length) = '\0';
    return true;
}

static int on_string(void *user_data, const unsigned char *text, size_t length) {
    return on_number(user_data, (const char *)text, length);
}

static void begin_list(struct parser *parser) {
    parser->list = parser->key.field;
    parser->inner.present |= (uint64_t)1 << parser->list;
    parser->inner.values[parser->list].count = 0;
    add_to_list(parser, "", 0, '\0');
    parser->inner.values[parser->list].count = 0;
}

static int enter(struct parser *parser, enum place place) {
    if (parser->depth == MAX_DEPTH)
        return false;
    parser->places[++parser->depth] = place;
    parser->made_progress = true;
    parser->triple_filled = 0;
    if (place == IN_LIST)
        begin_list(parser);
    if (place != IN_TRIPLE)
        parser->key = (struct key){0};
    if (place == IN_EVENT || place == IN_DEVICE || place == IN_DISTRIBUTED)
        parser->inner.present = 0;
    return true;
}

static int on_start_map(void *user_data) {
    struct parser *parser = user_data;
    enum place outer = parser->places[parser->depth], opens = parser->key.opens;
    return enter(parser, parser->depth == 0                            ? IN_TOP
                         : outer == IN_EVENTS                          ? IN_EVENT
                         : outer == IN_DEVICES                         ? IN_DEVICE
                         : opens == IN_ARGS || opens == IN_DISTRIBUTED ? opens
                                                                       : IN_OTHER);
}

static int on_start_array(void *user_data) {
    struct parser *parser = user_data;
    enum place outer = parser->places[parser->depth], opens = parser->key.opens;
    return enter(parser, parser->depth == 0 ? IN_EVENTS
                         : outer == IN_LIST ? IN_ITEM
                         : opens == IN_EVENTS || opens == IN_DEVICES || opens == IN_TRIPLE || opens == IN_LIST
                             ? opens
                             : IN_OTHER);
}

static int on_end(void *user_data) {
    struct parser *parser = user_data;
    const struct object_sink *sink = parser->sink;
    enum place place = parser->places[parser->depth--];
    parser->key = (struct key){0};
    if (place == IN_ITEM)
        add_to_list(parser, "", 0, LIST_ITEM_END);
    else if (place == IN_EVENT)
        sink->take(sink->user_data, OBJECT_EVENT, &parser->inner);
    else if (place == IN_DEVICE)
        sink->take(sink->user_data, OBJECT_DEVICE, &parser->inner);
    else if (place == IN_DISTRIBUTED)
        sink->take(sink->user_data, OBJECT_DISTRIBUTED, &parser->inner);
    return true;
}

static const struct json_callbacks callbacks = {on_key, on_string, on_number, on_start_map, on_start_array, on_end};

static int too_large(const char *path, struct error *err) {
    return error_set(err, "%s: over the limit of %d GiB of JSON; record fewer steps", path, MAX_LOADED_GIB);
}

struct feeding {
    struct parser *parser;
    struct json_reader *json;
    const char *path;
    struct error *err;
    int64_t offset, stalled_bytes;
};

static int feed(void *user_data, const unsigned char *chunk, size_t size) {
    struct feeding *feeding = user_data;
    const char *path = feeding->path;
    feeding->parser->made_progress = false;
    enum json_status status = json_reader_feed(feeding->json, chunk, size, feeding->err);
    if (status == JSON_INVALID)
        return -1;
    if (status == JSON_STOPPED && feeding->parser->depth < MAX_DEPTH)
        return error_set(feeding->err, "%s: a name is over the limit of %d MiB", path, MAX_NAME_MIB);
    if (status == JSON_STOPPED)
        return error_set(feeding->err, "%s: the JSON is nested over the limit of %d levels", path, MAX_DEPTH);

    /* The reader scans an unfinished value again with every chunk, so a huge one would take for ever. */
    feeding->stalled_bytes = feeding->parser->made_progress ? 0 : feeding->stalled_bytes + (int64_t)size;
    if (feeding->stalled_bytes >= (int64_t)MAX_TOKEN_MIB << 20)
        return error_set(feeding->err, "%s: a JSON value is over the limit of %d MiB", path, MAX_TOKEN_MIB);
    feeding->offset += (int64_t)size;
    return feeding->offset > MAX_LOADED_BYTES ? too_large(path, feeding->err) : 0;
}

static void object_free(struct object *object) {
    for (int field = 0; field < FIELD_COUNT; field++)
        array_free(&object->values[field]);
}

int kineto_parse(const struct input *input, const struct object_sink *sink, bool *cut_off, struct error *err) {
    const char *path = input->paths[0];
    struct stream *stream = stream_open(path, err);
    if (!stream)
        return -1;

    struct parser parser = {.sink = sink};
    index_keys(&parser);
    struct json_reader *json = json_reader_new(path, &callbacks, &parser);

    struct piece_sink pieces = {feed, &(struct feeding){&parser, json, path, .err = err}};
    int rc = stream_file_bytes(stream) > MAX_LOADED_BYTES
                 ? too_large(path, err)
                 : stream_feed(stream, pieces, input->threads, input->progress, err);
    if (rc == 0) {
        *cut_off = parser.depth > 0;
        sink->take(sink->user_data, OBJECT_TOP, &parser.top);
    }
    object_free(&parser.top);
    object_free(&parser.inner);
    json_reader_free(json);
    stream_close(stream);
    return rc;
}
