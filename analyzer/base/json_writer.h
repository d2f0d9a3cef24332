/* Writes JSON to a file as it goes. Each function takes the value's key, which is NULL inside an array and for the
 * outermost value. Write errors stay in the file. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json_writer;

struct json_writer *json_writer_new(FILE *out, bool is_indented);
void json_writer_free(struct json_writer *json);

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

void json_write_null(struct json_writer *json, const char *key);
void json_write_bool(struct json_writer *json, const char *key, bool value);
void json_write_integer(struct json_writer *json, const char *key, int64_t value);
void json_write_real(struct json_writer *json, const char *key, double value); /* finite; gives up to 20 digits */

/* The format must give a JSON number. */
void json_write_number(struct json_writer *json, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Bytes that are not valid UTF-8 become U+FFFD. */
void json_write_string(struct json_writer *json, const char *key, const char *text);
