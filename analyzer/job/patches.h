/* Python programs that change how a script runs, put together from the files in job/patches. Each of those is its
 * imports from Python's library, any from other patches, two empty lines, and its definitions. */
#pragma once

#include "base/arena.h"

/* Each comes after those that it imports from. */
enum patch {
    PATCH_NOTE = 1 << 0,
    PATCH_STOPPING = 1 << 1,
    PATCH_TENSOR_METHODS = 1 << 2,
    PATCH_CHECKSUM = 1 << 3,
    PATCH_LOADING_CHECK = 1 << 4,
    PATCH_LOAD_AHEAD = 1 << 5,
    PATCH_PINNED_COPIES = 1 << 6,
    PATCH_PIN_BATCHES = 1 << 7,
    PATCH_TUNE_LOADERS = 1 << 8,
    PATCH_OPTIMIZERS = 1 << 9,
    PATCH_PRECISION_CHOICE = 1 << 10,
    PATCH_CASTS = 1 << 11,
    PATCH_TF32 = 1 << 12,
    PATCH_AUTOCAST = 1 << 13,
    PATCH_ALLOCATOR = 1 << 14,
    PATCH_WATCH_LOADERS = 1 << 15,
    PATCH_WATCH_PRECISION = 1 << 16,
    PATCH_WATCH_OPTIMIZERS = 1 << 17,
    PATCH_AFTER_TORCH = 1 << 18,
    PATCH_RUN_SCRIPT = 1 << 19,
};

/* The imports of a set of patches and of those that they need, then `first`, their definitions, and `last`. */
const char *patches_join(struct arena *arena, unsigned used, const char *first, const char *last);

/* A Python expression for a file's name, whatever its bytes. It may need `os`. */
const char *python_path(struct arena *arena, const char *path);
