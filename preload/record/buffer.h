/* A growable array of bytes. */
#ifndef ZERNEL_RECORD_BUFFER_H
#define ZERNEL_RECORD_BUFFER_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

/* Makes room for `more` bytes after `size`. */
static inline bool buffer_reserve(struct buffer *buffer, size_t more) {
    if (buffer->bytes && more <= buffer->capacity - buffer->size)
        return true;
    size_t capacity = buffer->size * 3 / 2 + more + 1024;
    char *bytes = realloc(buffer->bytes, capacity);
    if (!bytes)
        return false;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

static inline bool buffer_append(struct buffer *buffer, const void *bytes, size_t count) {
    if (!buffer_reserve(buffer, count))
        return false;
    memcpy(buffer->bytes + buffer->size, bytes, count);
    buffer->size += count;
    return true;
}

#endif
