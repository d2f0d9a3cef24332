#include "allocations.h"

#include "buffer.h"
#include "health.h"
#include "lock.h"
#include "map.h"

enum { MAX_LIVE = 1 << 19 }; /* keeps a segment's first chunk within the format's limit */
enum { MAX_CHANGES = 1 << 17 };

struct allocation {
    uint64_t id;
    struct trace_memory row;
    uint64_t context;
    unsigned handles, mappings; /* of physical memory */
};

/* Maps an address, a handle or a mapping to its allocation. It is kept apart from the allocation because physical
 * memory can outlive its handle. */
struct reference {
    uint64_t key;
    struct allocation *allocation;
    uint64_t size_bytes;
};

static struct {
    struct map by_id, by_address, by_handle, by_mapping;
    struct buffer changes; /* rows that the writer has yet to take */
    uint64_t last_id;
    uint64_t devices_used; /* a bit for each ordinal */
} live;

static void queue_change(const struct trace_memory *row) {
    if (live.changes.size == MAX_CHANGES * sizeof *row || !buffer_append(&live.changes, row, sizeof *row))
        health.dropped_rows++;
}

static struct allocation *find(const struct map *map, uint64_t key) {
    const struct reference *reference = map_find(map, key);
    return reference ? reference->allocation : NULL;
}

static void end(struct allocation *allocation, const struct trace_memory *free) {
    struct trace_memory row = allocation->row;
    row.action = TRACE_MEMORY_FREE;
    row.time_ns = free->time_ns > row.time_ns ? free->time_ns : row.time_ns;
    row.thread = free->thread;
    row.python_stack = free->python_stack;
    row.native_stack = free->native_stack;
    queue_change(&row);
    if (row.kind != TRACE_MEMORY_PHYSICAL)
        map_remove(&live.by_address, row.address);
    map_remove(&live.by_id, row.id);
}

static void end_if_unreferenced(struct allocation *allocation, const struct trace_memory *free) {
    if (!allocation->handles && !allocation->mappings)
        end(allocation, free);
}

/* The driver has reused an address or handle. So the earlier allocation was freed, but the hook on another thread has
 * not reported that yet, or the free was never seen. */
static void free_stale(struct allocation *previous, int64_t reused_ns) {
    previous->handles = 0;
    end_if_unreferenced(previous, &(struct trace_memory){.time_ns = reused_ns - 1});
}

void allocation_add(struct trace_memory row, uint64_t context) {
    bool is_physical = row.kind == TRACE_MEMORY_PHYSICAL;
    struct map *keys = is_physical ? &live.by_handle : &live.by_address;
    lock_tables();
    struct allocation *previous = find(keys, row.address);
    if (previous)
        free_stale(previous, row.time_ns);
    map_remove(keys, row.address);

    row.action = TRACE_MEMORY_ALLOCATE;
    row.id = ++live.last_id;
    if (row.device - 1 < 64 && row.kind < TRACE_MEMORY_PINNED)
        live.devices_used |= UINT64_C(1) << (row.device - 1);
    struct allocation fresh = {row.id, row, context, .handles = is_physical};
    struct reference reference = {row.address,
                                  live.by_id.count < MAX_LIVE ? map_put(&live.by_id, &fresh, sizeof fresh) : NULL, 0};
    if (reference.allocation && map_put(keys, &reference, sizeof reference)) {
        queue_change(&row);
    } else {
        map_remove(&live.by_id, row.id);
        health.dropped_rows++;
    }
    unlock_tables();
}

/* An allocation that was made after a free began has reused the address or handle, and is not the one being freed. */
static struct allocation *find_older(const struct map *map, uint64_t key, const struct trace_memory *free) {
    struct allocation *allocation = find(map, key);
    return allocation && allocation->row.time_ns <= free->time_ns ? allocation : NULL;
}

uint64_t allocation_free(const struct trace_memory *free, uint64_t address) {
    lock_tables();
    struct allocation *allocation = find_older(&live.by_address, address, free);
    uint64_t bytes = allocation ? allocation->row.bytes : 0;
    if (allocation)
        end(allocation, free);
    unlock_tables();
    return bytes;
}

struct selection {
    uint64_t context;
    struct buffer ids;
};

static void select_by_context(void *entry, void *argument) {
    const struct allocation *allocation = entry;
    struct selection *selection = argument;
    if (allocation->context == selection->context)
        buffer_append(&selection->ids, &allocation->id, sizeof allocation->id);
}

void allocations_free_context(const struct trace_memory *free_row, uint64_t context) {
    if (!context)
        return;
    struct selection selection = {.context = context};
    lock_tables();
    map_each(&live.by_id, select_by_context, &selection);
    for (size_t i = 0; i < selection.ids.size / sizeof(uint64_t); i++)
        end(map_find(&live.by_id, ((const uint64_t *)selection.ids.bytes)[i]), free_row);
    unlock_tables();
    free(selection.ids.bytes);
}

void physical_map(uint64_t handle, uint64_t address, uint64_t size_bytes) {
    lock_tables();
    /* Memory imported from another process has no allocation here, but an unmap must still step over it. */
    struct reference mapping = {address, find(&live.by_handle, handle), size_bytes};
    if (live.by_mapping.count == MAX_LIVE || !map_put(&live.by_mapping, &mapping, sizeof mapping))
        health.dropped_rows++;
    else if (mapping.allocation)
        mapping.allocation->mappings++;
    unlock_tables();
}

struct handle_search {
    uint64_t handle;
    struct allocation *allocation;
};

static void select_by_handle(void *entry, void *argument) {
    struct allocation *allocation = entry;
    struct handle_search *handle_search = argument;
    if (allocation->row.kind == TRACE_MEMORY_PHYSICAL && allocation->row.address == handle_search->handle)
        handle_search->allocation = allocation;
}

void physical_retain(uint64_t handle) {
    lock_tables();
    struct handle_search handle_search = {handle, find(&live.by_handle, handle)};
    if (!handle_search.allocation)
        map_each(&live.by_id, select_by_handle, &handle_search);
    struct reference reference = {handle, handle_search.allocation, 0};
    if (reference.allocation && map_put(&live.by_handle, &reference, sizeof reference))
        reference.allocation->handles++;
    unlock_tables();
}

void physical_release(const struct trace_memory *free, uint64_t handle) {
    lock_tables();
    struct allocation *allocation = find_older(&live.by_handle, handle, free);
    if (allocation && !--allocation->handles) {
        map_remove(&live.by_handle, handle);
        end_if_unreferenced(allocation, free);
    }
    unlock_tables();
}

/* One call may undo several mappings that lie end to end. */
void physical_unmap(const struct trace_memory *free, uint64_t address, uint64_t size_bytes) {
    lock_tables();
    const struct reference *mapping;
    for (uint64_t at = address; at - address < size_bytes && (mapping = map_find(&live.by_mapping, at));) {
        struct allocation *allocation = mapping->allocation;
        at += mapping->size_bytes;
        map_remove(&live.by_mapping, mapping->key);
        if (allocation) {
            allocation->mappings--;
            end_if_unreferenced(allocation, free);
        }
    }
    unlock_tables();
}

static void visit_row(void *entry, void *visit) {
    (*(void (**)(const struct trace_memory *))visit)(&((const struct allocation *)entry)->row);
}

void allocations_each(void (*visit)(const struct trace_memory *allocation)) {
    lock_tables();
    map_each(&live.by_id, visit_row, &visit);
    unlock_tables();
}

void allocations_drain(void (*consume)(const struct trace_memory *change)) {
    lock_tables();
    struct buffer changes = live.changes;
    live.changes = (struct buffer){0};
    unlock_tables();
    for (size_t at = 0; at < changes.size; at += sizeof(struct trace_memory))
        consume((const struct trace_memory *)(changes.bytes + at));
    free(changes.bytes);
}

uint64_t allocations_devices_used(void) {
    lock_tables();
    uint64_t devices = live.devices_used;
    unlock_tables();
    return devices;
}

void allocations_reset(void) {
    memset(&live, 0, sizeof live);
}
