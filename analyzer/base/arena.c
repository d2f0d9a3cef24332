#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { BLOCK_BYTES = 32 << 10 };

struct arena_block {
    struct arena_block *older;
    _Alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size) {
    size = roundup(size, _Alignof(max_align_t));
    if (!arena->block || size > arena->size - arena->used) {
        size_t block_size = MAX(size, (size_t)BLOCK_BYTES);
        struct arena_block *block = xcalloc(1, sizeof *block + block_size);
        block->older = arena->block;
        *arena = (struct arena){.block = block, .size = block_size};
    }
    void *memory = arena->block->data + arena->used;
    arena->used += size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size) {
    return memcpy(arena_alloc(arena, size), data, size);
}

char *arena_strndup(struct arena *arena, const char *text, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text) {
    return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = arena_alloc(arena, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void arena_free(struct arena *arena) {
    while (arena->block) {
        struct arena_block *older = arena->block->older;
        free(arena->block);
        arena->block = older;
    }
    *arena = (struct arena){0};
}
