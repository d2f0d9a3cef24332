#include "base/json_writer.h"

#include <float.h>
#include <stdarg.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "base/alloc.h"
#include "base/text.h"

static void print(void *out, const char *text, size_t length) {
    fwrite_unlocked(text, 1, length, out);
}

/* A writer is yajl's generator under another type. */
struct json_writer *json_writer_new(FILE *out, bool is_indented) {
    yajl_gen generator = must_have(yajl_gen_alloc(NULL));
    yajl_gen_config(generator, yajl_gen_print_callback, print, out);
    yajl_gen_config(generator, yajl_gen_beautify, is_indented);
    yajl_gen_config(generator, yajl_gen_indent_string, "  ");
    return (struct json_writer *)generator;
}

void json_writer_free(struct json_writer *json) {
    yajl_gen_free((yajl_gen)json);
}

/* Writes the key, if there is one, and returns the generator for its value. */
static yajl_gen write_key(struct json_writer *json, const char *key) {
    if (key)
        yajl_gen_string((yajl_gen)json, (const unsigned char *)key, strlen(key));
    return (yajl_gen)json;
}

void json_begin_object(struct json_writer *json, const char *key) {
    yajl_gen_map_open(write_key(json, key));
}

void json_end_object(struct json_writer *json) {
    yajl_gen_map_close((yajl_gen)json);
}

void json_begin_array(struct json_writer *json, const char *key) {
    yajl_gen_array_open(write_key(json, key));
}

void json_end_array(struct json_writer *json) {
    yajl_gen_array_close((yajl_gen)json);
}

void json_write_null(struct json_writer *json, const char *key) {
    yajl_gen_null(write_key(json, key));
}

void json_write_bool(struct json_writer *json, const char *key, bool value) {
    yajl_gen_bool(write_key(json, key), value);
}

void json_write_integer(struct json_writer *json, const char *key, int64_t value) {
    yajl_gen_integer(write_key(json, key), value);
}

void json_write_real(struct json_writer *json, const char *key, double value) {
    yajl_gen_double(write_key(json, key), value);
}

void json_write_number(struct json_writer *json, const char *key, const char *format, ...) {
    char text[DBL_MAX_10_EXP + 32];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    yajl_gen_number(write_key(json, key), text, strlen(text));
}

void json_write_string(struct json_writer *json, const char *key, const char *text) {
    struct arena arena = {0};
    text = text_valid(&arena, text);
    yajl_gen_string(write_key(json, key), (const unsigned char *)text, strlen(text));
    arena_free(&arena);
}
