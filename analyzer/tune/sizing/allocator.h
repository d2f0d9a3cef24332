/* PyTorch's caching allocator with its default settings, on one stream (c10/cuda/CUDACachingAllocator.cpp). */
#pragma once

#include <stdint.h>

#include "base/array.h"

enum { MIN_BLOCK_BYTES = 512 };

struct block_event {
    uint32_t id;
    int64_t bytes; /* a multiple of MIN_BLOCK_BYTES; below 0, it is freed */
};

typedef ARRAY(struct block_event) block_log;

/* Replays the log, and returns the most that the allocator reserves. It empties its cache before it passes the limit,
 * so a result past the limit means that PyTorch would run out of memory. */
int64_t allocator_peak(const block_log *log, int64_t limit_bytes);
