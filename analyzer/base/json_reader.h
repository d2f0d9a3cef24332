/* Reads JSON: a large file piece by piece, through callbacks, or a small text as a tree. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"

/* Each returns true to go on. Text is not terminated, and need not be valid UTF-8. Booleans and nulls are skipped. */
struct json_callbacks {
    int (*key)(void *user_data, const unsigned char *text, size_t length);
    int (*string)(void *user_data, const unsigned char *text, size_t length);
    int (*number)(void *user_data, const char *text, size_t length);
    int (*begin_object)(void *user_data);
    int (*begin_array)(void *user_data);
    int (*end)(void *user_data); /* of an object or an array */
};

enum json_status { JSON_OK, JSON_STOPPED /* by a callback */, JSON_INVALID };

/* Errors begin with the name, which must outlive the reader. */
struct json_reader *json_reader_new(const char *name, const struct json_callbacks *callbacks, void *user_data);
void json_reader_free(struct json_reader *reader);

/* Sets the error for JSON_INVALID only. An unfinished value is scanned again with each piece, so limit its size. */
enum json_status json_reader_feed(struct json_reader *reader, const unsigned char *piece, size_t size,
                                  struct error *err);

/* The length of the UTF-8 byte-order mark that the text starts with, if any. */
static inline size_t byte_order_mark_size(const unsigned char *text, size_t size) {
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

struct json_value {
    enum { JSON_NULL, JSON_BOOL, JSON_INTEGER, JSON_REAL, JSON_STRING, JSON_ARRAY, JSON_OBJECT } type;
    const char *key;          /* set for a member of an object */
    const char *text;         /* "" unless it is a string */
    int64_t integer;          /* set for an integer */
    double number;            /* set for any number; 1 for true */
    struct json_value *items; /* the members of an array or an object */
    size_t count;
};

/* Returns NULL on failure. The tree belongs to the arena. This recurses as deep as the text nests, so limit that. */
const struct json_value *json_parse(struct arena *arena, const char *name, const char *text, struct error *err);
