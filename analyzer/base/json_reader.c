#include "base/json_reader.h"

#include <stdlib.h>
#include <yajl/yajl_parse.h>
#include <yajl/yajl_tree.h>

#include "base/alloc.h"
#include "base/numbers.h"

struct json_reader {
    const char *name;
    yajl_callbacks callbacks;
    yajl_handle yajl;
    int64_t offset; /* of the next byte to parse */
};

struct json_reader *json_reader_new(const char *name, const struct json_callbacks *callbacks, void *user_data) {
    struct json_reader *reader = xcalloc(1, sizeof *reader);
    reader->name = name;
    reader->callbacks = (yajl_callbacks){
        .yajl_map_key = callbacks->key,
        .yajl_string = callbacks->string,
        .yajl_number = callbacks->number,
        .yajl_start_map = callbacks->begin_object,
        .yajl_start_array = callbacks->begin_array,
        .yajl_end_map = callbacks->end,
        .yajl_end_array = callbacks->end,
    };
    reader->yajl = must_have(yajl_alloc(&reader->callbacks, NULL, user_data));
    yajl_config(reader->yajl, yajl_dont_validate_strings, 1); /* one bad byte in a name must not lose a trace */
    return reader;
}

void json_reader_free(struct json_reader *reader) {
    yajl_free(reader->yajl);
    free(reader);
}

/* yajl's causes are vague, and a byte offset is hard to look up in a compressed file, so the text is quoted too. */
static void describe_invalid(const struct json_reader *reader, const unsigned char *piece, size_t size,
                             struct error *err) {
    enum { BEFORE = 32, AFTER = 16 };

    size_t at = MIN(yajl_get_bytes_consumed(reader->yajl), size), length = 0;
    char quote[BEFORE + AFTER];
    for (size_t i = at - MIN(at, BEFORE); i < MIN(size, at + AFTER); i++)
        quote[length++] = (char)(piece[i] == '\n' || piece[i] == '\r' ? ' ' : piece[i] ?: 1);
    char *cause = must_have(yajl_get_error(reader->yajl, false, NULL, 0));
    int cause_length = (int)strcspn(cause, "\n");
    cause_length -= cause_length && cause[cause_length - 1] == '.';
    error_set(err, "%s: invalid JSON near byte %ld: %.*s, in `%.*s`", reader->name, reader->offset + (int64_t)at,
              cause_length, cause, (int)length, quote);
    yajl_free_error(reader->yajl, (unsigned char *)cause);
}

enum json_status json_reader_feed(struct json_reader *reader, const unsigned char *piece, size_t size,
                                  struct error *err) {
    size_t skipped = reader->offset ? 0 : byte_order_mark_size(piece, size);
    reader->offset += (int64_t)skipped;
    yajl_status status = yajl_parse(reader->yajl, piece + skipped, size - skipped);
    if (status == yajl_status_error)
        describe_invalid(reader, piece + skipped, size - skipped, err);
    reader->offset += (int64_t)(size - skipped);
    return status == yajl_status_ok ? JSON_OK : status == yajl_status_error ? JSON_INVALID : JSON_STOPPED;
}

static void copy_value(struct arena *arena, struct json_value *to, yajl_val from) {
    bool is_object = from->type == yajl_t_object;
    to->text = from->type == yajl_t_string ? arena_strdup(arena, from->u.string) : "";
    if (from->type == yajl_t_string) {
        to->type = JSON_STRING;
    } else if (from->type == yajl_t_true || from->type == yajl_t_false) {
        to->type = JSON_BOOL;
        to->number = from->type == yajl_t_true;
    } else if (from->type == yajl_t_number) {
        to->type = from->u.number.flags & YAJL_NUMBER_INT_VALID ? JSON_INTEGER : JSON_REAL;
        to->integer = from->u.number.i;
        to->number = from->u.number.d;
    } else if (is_object || from->type == yajl_t_array) {
        to->type = is_object ? JSON_OBJECT : JSON_ARRAY;
        to->count = is_object ? from->u.object.len : from->u.array.len;
        to->items = arena_alloc(arena, to->count * sizeof *to->items);
        for (size_t i = 0; i < to->count; i++) {
            to->items[i].key = is_object ? arena_strdup(arena, from->u.object.keys[i]) : NULL;
            copy_value(arena, &to->items[i], is_object ? from->u.object.values[i] : from->u.array.values[i]);
        }
    }
}

const struct json_value *json_parse(struct arena *arena, const char *name, const char *text, struct error *err) {
    char cause[128] = "";
    yajl_val parsed = yajl_tree_parse(text, cause, sizeof cause);
    if (!parsed) {
        error_set(err, "%s: invalid JSON: %.*s", name, (int)strcspn(cause, "\n"), cause);
        return NULL;
    }
    struct json_value *root = arena_alloc(arena, sizeof *root);
    copy_value(arena, root, parsed);
    yajl_tree_free(parsed);
    return root;
}
