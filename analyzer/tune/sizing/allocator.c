#include "tune/sizing/allocator.h"

#include <stdbool.h>

#include "base/numbers.h"

/* These sizes are from c10/core/AllocatorConfig.h. */
enum {
    MIB = 1 << 20,
    MAX_SMALL = MIB,
    SMALL_SEGMENT = 2 * MIB,
    MIN_OWN_SEGMENT = 10 * MIB,
    SHARED_SEGMENT = 20 * MIB,
    SEGMENT_STEP = 2 * MIB,
};

/* A part of a segment. Blocks refer to each other by index, and 0 means none. */
struct block {
    int64_t bytes, address;
    uint32_t before, after; /* its neighbours in the segment */
    bool is_small, is_free;
};

typedef ARRAY(uint32_t) block_list;

struct allocator {
    ARRAY(struct block) blocks;
    block_list pools[2]; /* the free blocks, large and small, in order of size and then address */
    block_list by_id;
    int64_t limit_bytes, reserved_bytes, next_address;
};

static struct block *block_at(const struct allocator *allocator, uint32_t index) {
    return &allocator->blocks.items[index];
}

static uint32_t add_block(struct allocator *allocator, struct block block) {
    size_t index = MAX(allocator->blocks.count, 1);
    *array_at(&allocator->blocks, index) = block;
    return (uint32_t)index;
}

static bool sorts_before(const struct block *a, const struct block *b) {
    return (COMPARE(a->bytes, b->bytes) ?: COMPARE(a->address, b->address)) < 0;
}

/* Returns the first position in the pool whose block does not sort before the key. */
static size_t lower_bound(const struct allocator *allocator, const struct block *key) {
    const block_list *pool = &allocator->pools[key->is_small];
    return partition_point(i, pool->count, sorts_before(block_at(allocator, pool->items[i]), key));
}

static void set_free(struct allocator *allocator, uint32_t index, bool is_free) {
    struct block *block = block_at(allocator, index);
    block_list *pool = &allocator->pools[block->is_small];
    array_reserve(pool, pool->count + 1);
    uint32_t *place = pool->items + lower_bound(allocator, block), *end = pool->items + pool->count;
    block->is_free = is_free;
    if (is_free) {
        memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
        *place = index;
        pool->count++;
    } else {
        memmove(place, place + 1, (size_t)(end - place - 1) * sizeof *place);
        pool->count--;
    }
}

/* Only a segment with nothing in use can go back to the driver. */
static void empty_cache(struct allocator *allocator) {
    for (block_list *pool = allocator->pools; pool < allocator->pools + COUNT_OF(allocator->pools); pool++) {
        size_t kept = 0;
        array_each(index, pool) {
            const struct block *block = block_at(allocator, *index);
            if (block->before || block->after)
                pool->items[kept++] = *index;
            else
                allocator->reserved_bytes -= block->bytes;
        }
        pool->count = kept;
    }
}

static uint32_t add_segment(struct allocator *allocator, int64_t wanted) {
    int64_t bytes = wanted <= MAX_SMALL        ? SMALL_SEGMENT
                    : wanted < MIN_OWN_SEGMENT ? SHARED_SEGMENT
                                               : roundup(wanted, SEGMENT_STEP);
    if (allocator->reserved_bytes + bytes > allocator->limit_bytes)
        empty_cache(allocator);
    allocator->reserved_bytes += bytes;
    accumulate(&allocator->next_address, -bytes); /* as with mmap, later ones lie lower */
    return add_block(allocator, (struct block){bytes, allocator->next_address, .is_small = wanted <= MAX_SMALL});
}

static uint32_t allocate_block(struct allocator *allocator, int64_t bytes) {
    struct block wanted = {bytes, INT64_MIN, .is_small = bytes <= MAX_SMALL};
    const block_list *pool = &allocator->pools[wanted.is_small];
    size_t place = lower_bound(allocator, &wanted);
    uint32_t index = place < pool->count ? pool->items[place] : add_segment(allocator, bytes);
    if (block_at(allocator, index)->is_free)
        set_free(allocator, index, false);

    struct block rest = *block_at(allocator, index);
    rest.bytes -= bytes, rest.address += bytes, rest.before = index;
    if (rest.bytes > (wanted.is_small ? 0 : MAX_SMALL)) {
        uint32_t split = add_block(allocator, rest);
        block_at(allocator, rest.after)->before = split;
        block_at(allocator, index)->after = split;
        block_at(allocator, index)->bytes = bytes;
        set_free(allocator, split, true);
    }
    return index;
}

static void merge_with_next(struct allocator *allocator, uint32_t index) {
    struct block *block = block_at(allocator, index), *next = block_at(allocator, block->after);
    block->bytes += next->bytes;
    block->after = next->after;
    block_at(allocator, block->after)->before = index;
}

static void free_block(struct allocator *allocator, uint32_t index) {
    uint32_t before = block_at(allocator, index)->before, after = block_at(allocator, index)->after;
    if (block_at(allocator, after)->is_free) {
        set_free(allocator, after, false);
        merge_with_next(allocator, index);
    }
    if (block_at(allocator, before)->is_free) {
        set_free(allocator, before, false);
        merge_with_next(allocator, index = before);
    }
    set_free(allocator, index, true);
}

int64_t allocator_peak(const block_log *log, int64_t limit_bytes) {
    struct allocator allocator = {.limit_bytes = limit_bytes};
    int64_t peak_bytes = 0;
    array_each(event, log) {
        uint32_t *block = array_at(&allocator.by_id, event->id);
        if (event->bytes > 0)
            *block = allocate_block(&allocator, event->bytes);
        else
            free_block(&allocator, *block);
        peak_bytes = MAX(peak_bytes, allocator.reserved_bytes);
    }
    array_free(&allocator.blocks);
    array_free(&allocator.pools[0]);
    array_free(&allocator.pools[1]);
    array_free(&allocator.by_id);
    return peak_bytes;
}
