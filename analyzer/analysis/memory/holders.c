#include "analysis/memory/holders.h"

#include "symbols/site.h"

static uint32_t pool_of(struct memory_holders *memory, const struct memory_event *event) {
    enum pool_kind kind = event->kind >= MEMORY_PINNED   ? POOL_PINNED
                          : event->kind == MEMORY_TENSOR ? POOL_TENSORS
                                                         : POOL_DEVICE;
    int32_t device = kind == POOL_PINNED ? 0 : event->device;
    uint32_t index = idmap_row(&memory->pool_ids, idmap_pair(kind, (uint32_t)device), memory->pools.count);
    if (index == memory->pools.count)
        array_push(
            &memory->pools,
            (struct pool){
                .totals = {.kind = kind, .device = device, .peak_time_ns = UNKNOWN, .largest_failure_bytes = UNKNOWN}});
    return index;
}

uint32_t holders_find(struct memory_holders *memory, const struct memory_event *event) {
    uint32_t pool = pool_of(memory, event), stack = site_stack(event->origin);
    if (!stack && event->flags & MEMORY_EARLIER)
        stack = STACK_EARLIER;
    uint32_t index = idmap_row(&memory->holder_ids, idmap_pair(pool, stack), memory->holders.count);
    if (index == memory->holders.count)
        array_push(&memory->holders, (struct holder){.pool = pool, .stack = stack});
    return index;
}

void holder_update_snapshots(const struct memory_holders *memory, struct holder *holder) {
    const struct pool *pool = &memory->pools.items[holder->pool];
    for (int snapshot = 0; snapshot < SNAPSHOT_COUNT; snapshot++) {
        if (holder->snapshot_numbers[snapshot] != pool->snapshot_numbers[snapshot])
            holder->bytes_at[snapshot] = holder->live_bytes;
        holder->snapshot_numbers[snapshot] = pool->snapshot_numbers[snapshot];
    }
}

/* The sign is 1 for an allocation, and -1 for a free. */
static void change(struct memory_holders *memory, struct block block, int sign, int64_t time_ns) {
    struct holder *holder = &memory->holders.items[block.holder];
    holder_update_snapshots(memory, holder);
    accumulate(&holder->live_bytes, sign * block.bytes);
    holder->live_allocations += sign;

    struct pool *pool = &memory->pools.items[holder->pool];
    struct memory_summary *totals = &pool->totals;
    accumulate(&totals->live_bytes, sign * block.bytes);
    usage_curve_set(&totals->usage, time_ns, totals->live_bytes);
    if (totals->live_bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->live_bytes;
        totals->peak_time_ns = time_ns;
        pool_take_snapshot(pool, SNAPSHOT_PEAK);
    }
}

static struct idmap *live_blocks(struct memory_holders *memory, const struct memory_event *event) {
    return event->kind == MEMORY_PHYSICAL ? &memory->blocks_by_handle : &memory->blocks_by_address;
}

void holders_release(struct memory_holders *memory, const struct memory_event *event) {
    uint32_t id = idmap_take(live_blocks(memory, event), event->id);
    if (!id)
        return;
    change(memory, memory->blocks.items[id - 1], -1, event->time_ns);
    array_push(&memory->free_block_ids, id);
}

void holders_allocate(struct memory_holders *memory, uint32_t holder, const struct memory_event *event) {
    holders_release(memory, event);
    struct block block = {.bytes = event->bytes, .holder = holder};
    uint32_t id = memory->free_block_ids.count ? memory->free_block_ids.items[--memory->free_block_ids.count]
                                               : (uint32_t)memory->blocks.count + 1;
    *array_at(&memory->blocks, id - 1) = block;
    *idmap_slot(live_blocks(memory, event), event->id) = id;
    memory->holders.items[holder].allocations += !(event->flags & MEMORY_EARLIER);
    change(memory, block, 1, event->time_ns);
}

void holders_free(struct memory_holders *memory) {
    array_free(&memory->pools);
    array_free(&memory->holders);
    array_free(&memory->blocks);
    array_free(&memory->free_block_ids);
    idmap_free(&memory->pool_ids);
    idmap_free(&memory->holder_ids);
    idmap_free(&memory->blocks_by_address);
    idmap_free(&memory->blocks_by_handle);
}
