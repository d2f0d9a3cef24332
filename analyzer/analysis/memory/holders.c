#include "analysis/memory/holders.h"

#include "analysis/sites/site.h"

static uint32_t pool_of(struct accounts *accounts, const struct memory_event *event) {
    enum pool_kind kind = event->kind >= MEMORY_PINNED   ? POOL_PINNED
                          : event->kind == MEMORY_TENSOR ? POOL_TENSORS
                                                         : POOL_DEVICE;
    int32_t device = kind == POOL_PINNED ? 0 : event->device;
    uint32_t *id = idmap_slot(&accounts->pool_ids, idmap_pair(kind, (uint32_t)device));
    if (!*id) {
        *id = (uint32_t)accounts->pools.count + 1;
        struct memory_summary *totals = &array_at(&accounts->pools, *id - 1)->totals;
        totals->kind = kind;
        totals->device = device;
        totals->peak_time_ns = totals->largest_failure_bytes = UNKNOWN;
    }
    return *id - 1;
}

uint32_t accounts_holder(struct accounts *accounts, const struct memory_event *event) {
    uint32_t pool = pool_of(accounts, event), stack = site_stack(event->origin);
    if (!stack && event->flags & MEMORY_EARLIER)
        stack = STACK_EARLIER;
    uint32_t *id = idmap_slot(&accounts->holder_ids, idmap_pair(pool, stack));
    if (!*id) {
        array_push(&accounts->holders, (struct holder){.pool = pool, .stack = stack});
        *id = (uint32_t)accounts->holders.count;
    }
    return *id - 1;
}

void accounts_catch_up(const struct accounts *accounts, struct holder *holder) {
    const struct pool *pool = &accounts->pools.items[holder->pool];
    for (int snapshot = 0; snapshot < SNAPSHOT_COUNT; snapshot++) {
        if (holder->snapshot_numbers[snapshot] != pool->snapshot_numbers[snapshot])
            holder->bytes_at[snapshot] = holder->live_bytes;
        holder->snapshot_numbers[snapshot] = pool->snapshot_numbers[snapshot];
    }
}

/* The sign is 1 when the block comes, and -1 when it goes. */
static void change(struct accounts *accounts, struct block block, int sign, int64_t time_ns) {
    struct holder *holder = &accounts->holders.items[block.holder];
    accounts_catch_up(accounts, holder);
    accumulate(&holder->live_bytes, sign * block.bytes);
    holder->live_allocations += sign;

    struct pool *pool = &accounts->pools.items[holder->pool];
    struct memory_summary *totals = &pool->totals;
    accumulate(&totals->live_bytes, sign * block.bytes);
    usage_curve_set(&totals->usage, time_ns, totals->live_bytes);
    if (totals->live_bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->live_bytes;
        totals->peak_time_ns = time_ns;
        pool_take_snapshot(pool, SNAPSHOT_PEAK);
    }
}

static struct idmap *live_blocks(struct accounts *accounts, const struct memory_event *event) {
    return event->kind == MEMORY_PHYSICAL ? &accounts->blocks_by_handle : &accounts->blocks_by_address;
}

void accounts_release(struct accounts *accounts, const struct memory_event *event) {
    uint32_t id = idmap_take(live_blocks(accounts, event), event->id);
    if (!id)
        return;
    change(accounts, accounts->blocks.items[id - 1], -1, event->time_ns);
    array_push(&accounts->spare_blocks, id);
}

void accounts_allocate(struct accounts *accounts, uint32_t holder, const struct memory_event *event) {
    accounts_release(accounts, event);
    struct block block = {.bytes = event->bytes, .holder = holder};
    uint32_t id = accounts->spare_blocks.count ? accounts->spare_blocks.items[--accounts->spare_blocks.count]
                                               : (uint32_t)accounts->blocks.count + 1;
    *array_at(&accounts->blocks, id - 1) = block;
    *idmap_slot(live_blocks(accounts, event), event->id) = id;
    accounts->holders.items[holder].allocations += !(event->flags & MEMORY_EARLIER);
    change(accounts, block, 1, event->time_ns);
}

void accounts_free(struct accounts *accounts) {
    array_free(&accounts->pools);
    array_free(&accounts->holders);
    array_free(&accounts->blocks);
    array_free(&accounts->spare_blocks);
    idmap_free(&accounts->pool_ids);
    idmap_free(&accounts->holder_ids);
    idmap_free(&accounts->blocks_by_address);
    idmap_free(&accounts->blocks_by_handle);
}
