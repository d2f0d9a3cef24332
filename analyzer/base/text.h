/* Text from a trace may hold any bytes, and these functions make it safe to show. They need a UTF-8 LC_CTYPE to keep
 * what is not ASCII. Results belong to the arena, or are the input itself where nothing had to change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* Valid UTF-8, with U+FFFD for each byte that was not. */
const char *text_valid(struct arena *arena, const char *text);

/* The same, with U+FFFD for control characters too, so that the text can neither control a terminal nor break a
 * line. */
const char *text_printable(struct arena *arena, const char *text);

/* For printable text: the columns that it takes, and the length in bytes of as much as fits in `width` columns. */
int text_width(const char *text);
size_t text_fitting(const char *text, int width);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Appends a formatted item to a list in words, which is NULL until it has one: `text_append(arena, &list, ", ", ...)`.
 */
#define text_append(arena, list, separator, ...) \
    (*(list) =                                   \
         arena_printf(arena, "%s%s%s", *(list) ?: "", *(list) ? (separator) : "", arena_printf(arena, __VA_ARGS__)))

/* Words are separated by spaces. A NULL name is among none. */
bool name_is_among(const char *name, const char *words);
bool text_is_among(const char *text, size_t length, const char *words);
bool text_starts_with_any(const char *text, const char *words);
bool text_contains_any(const char *text, const char *words);

/* An index for searching one text for many words. It records the text's trigrams, and so rules out nearly every absent
 * word without reading the text again. It borrows the text, which must not change. */
struct text_index {
    const char *text;
    size_t length;
    uint64_t trigrams[256]; /* a bit for each hash */
};

void text_index_build(struct text_index *index, const char *text);
bool text_index_contains_any(const struct text_index *index, const char *words);
