/* Memory for many small objects that are freed together. A zeroed arena is empty. What it hands out is zeroed, aligned
 * for any type, and does not move. Not thread-safe. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *block;
    size_t used, size; /* of the newest block */
};

void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
void arena_free(struct arena *arena);
