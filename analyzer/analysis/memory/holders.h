/* Tracks how much of each memory pool each stack holds, now and in a few snapshots. Copying every holder's bytes at
 * each new peak would be quadratic. Instead snapshots are numbered, and a holder saves its bytes just before it first
 * changes after one. A zeroed table is empty. */
#pragma once

#include "analysis/memory/memory_summary.h"
#include "base/idmap.h"
#include "model/events.h"

/* Replaces the stack of memory that was allocated before the recording, if none was kept. */
#define STACK_EARLIER UINT32_MAX

/* Failures have two snapshots, so that a failure which may yet be retried does not overwrite one that was final. */
enum snapshot {
    SNAPSHOT_PEAK,
    SNAPSHOT_FIRST_STEP,
    SNAPSHOT_LAST_STEP,
    SNAPSHOT_FAILURE_A,
    SNAPSHOT_FAILURE_B,
    SNAPSHOT_COUNT
};

struct pool {
    struct memory_summary totals;
    uint64_t snapshot_numbers[SNAPSHOT_COUNT];
};

/* One stack's share of one pool. */
struct holder {
    uint32_t pool, stack;
    int64_t live_bytes, live_allocations, allocations, retries;
    int64_t bytes_at[SNAPSHOT_COUNT];
    uint64_t snapshot_numbers[SNAPSHOT_COUNT]; /* the snapshots that those are from */
};

struct block {
    int64_t bytes;
    uint32_t holder;
};

/* The maps give an index + 1. */
struct memory_holders {
    ARRAY(struct pool) pools;
    ARRAY(struct holder) holders;
    ARRAY(struct block) blocks;
    ARRAY(uint32_t) free_block_ids;
    struct idmap pool_ids, holder_ids, blocks_by_address, blocks_by_handle;
};

/* The index of the holder that an allocation or failure is from. It and its pool are added if they are new. */
uint32_t holders_find(struct memory_holders *memory, const struct memory_event *event);

void holders_allocate(struct memory_holders *memory, uint32_t holder, const struct memory_event *event);
void holders_release(struct memory_holders *memory, const struct memory_event *event);

/* Replaces the last snapshot of its kind. */
static inline void pool_take_snapshot(struct pool *pool, enum snapshot snapshot) {
    pool->snapshot_numbers[snapshot]++;
}

/* Brings a holder's `bytes_at` up to date. */
void holder_update_snapshots(const struct memory_holders *memory, struct holder *holder);

void holders_free(struct memory_holders *memory);
