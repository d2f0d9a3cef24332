/* Tracks the live allocations, so that a free can say what it freed and a new segment can list them again. Each change
 * waits here as a memory row, apart from the threads' queues. If a flood of launches overflowed a queue and a free were
 * dropped, the allocation would look like a leak. Thread-safe, under the tables' lock. */
#ifndef ZERNEL_RECORD_ALLOCATIONS_H
#define ZERNEL_RECORD_ALLOCATIONS_H

#include "../format/trace_tables.h"

/* The caller fills in all of `row` but its action and id. The allocation belongs to `context`, unless that is 0. */
void allocation_add(struct trace_memory row, uint64_t context);

/* `free` gives when the call began, its thread and its stacks. Returns the bytes freed: 0 for an unknown address. */
uint64_t allocation_free(const struct trace_memory *free, uint64_t address);
void allocations_free_context(const struct trace_memory *free, uint64_t context);

/* Physical memory lives while it has a handle or a mapping. */
void physical_map(uint64_t handle, uint64_t address, uint64_t size_bytes);
void physical_retain(uint64_t handle);
void physical_release(const struct trace_memory *free, uint64_t handle);
void physical_unmap(const struct trace_memory *free, uint64_t address, uint64_t size_bytes);

/* `visit` runs under the lock. */
void allocations_each(void (*visit)(const struct trace_memory *allocation));

/* Passes each change to `consume`, in order. For the writer thread only. */
void allocations_drain(void (*consume)(const struct trace_memory *change));

/* A bit for each of the first 64 ordinals that has ever had an allocation. */
uint64_t allocations_devices_used(void);

void allocations_reset(void);

#endif
