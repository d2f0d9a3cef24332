#include "describe_memory.h"

#include "../record/allocations.h"
#include "../record/lock.h"
#include "../record/map.h"
#include "../record/process.h"
#include "../record/queue.h"
#include "../session/session.h"
#include "kernels.h"

static struct map created_contexts; /* under the tables' lock */
static THREAD_LOCAL bool last_was_out_of_memory;

static struct trace_memory memory_event(void) {
    const struct trace_call *owner = &outermost.row;
    return (struct trace_memory){.time_ns = owner->start_ns,
                                 .thread = owner->thread,
                                 .python_stack = owner->python_stack,
                                 .native_stack = owner->native_stack};
}

/* A primary context is identified by its device, since the calls that reset and release it take a device. */
static uint64_t current_context(void) {
    uint64_t context = driver_current_context();
    lock_tables();
    bool was_created = map_find(&created_contexts, context);
    unlock_tables();
    return was_created ? context : driver_current_device();
}

void describe_allocation(struct call *call, enum trace_memory_kind kind, uint64_t address, uint64_t bytes,
                         uint64_t device) {
    call->row->size += bytes;
    if (call->ok && !bytes)
        return;
    struct trace_memory row = memory_event();
    row.time_ns = quick_clock_now();
    row.kind = kind;
    row.address = address;
    row.bytes = bytes;
    row.device = device ? device : driver_current_device();
    if (call->ok) {
        bool outlives_context = kind == TRACE_MEMORY_POOL || kind == TRACE_MEMORY_PHYSICAL;
        allocation_add(row, outlives_context ? 0 : current_context());
    } else {
        row.action = TRACE_MEMORY_FAIL;
        row.status = call->status;
        QUEUE_PUSH(queue_self(), TRACE_MEMORY, &row);
    }
    /* Many programs abort when memory runs out, so the trace is saved. It is saved after the next allocation too, so
     * that a job that recovers and crashes later is not reported as out of memory. */
    bool is_out_of_memory = call->status == TRACE_OUT_OF_MEMORY;
    if (is_out_of_memory || last_was_out_of_memory)
        session_save();
    last_was_out_of_memory = is_out_of_memory;
}

/* A captured allocation happens at each launch of its graph, where no hook sees it. */
void describe_pool_allocation(struct call *call, uint64_t address, uint64_t bytes, CUstream stream) {
    describe_stream(call, stream);
    if (call->row->flags & TRACE_CALL_CAPTURED)
        call->row->size += bytes;
    else
        describe_allocation(call, TRACE_MEMORY_POOL, address, bytes, address ? PLACE_OF(address).device : 0);
}

void describe_free(struct call *call, uint64_t address) {
    struct trace_memory free = memory_event();
    if (call->ok && !(call->row->flags & TRACE_CALL_CAPTURED))
        call->row->size += allocation_free(&free, address);
}

void describe_create(struct call *call, uint64_t handle, size_t bytes, const CUmemAllocationProp *properties) {
    /* Physical memory on the host is rare. It is left uncounted, so that it is not charged to a device. */
    if (properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        describe_allocation(call, TRACE_MEMORY_PHYSICAL, handle, bytes, properties->location.id + 1);
    else
        call->row->size = bytes;
}

void describe_release(struct call *call, uint64_t handle) {
    struct trace_memory free = memory_event();
    if (call->ok)
        physical_release(&free, handle);
}

void describe_unmap(struct call *call, uint64_t address, size_t bytes) {
    struct trace_memory free = memory_event();
    call->row->size = bytes;
    if (call->ok)
        physical_unmap(&free, address, bytes);
}

void describe_ipc_open(const struct call *call) {
    if (call->ok)
        process.has_opened_ipc = true;
}

void describe_context_begin(struct call *call, const CUcontext *context) {
    if (!call->ok)
        return;
    uint64_t key = (uintptr_t)*context;
    lock_tables();
    map_put(&created_contexts, &key, sizeof key);
    unlock_tables();
}

static void end_context(struct call *call, uint64_t key) {
    if (!call->ok)
        return;
    struct trace_memory free = memory_event();
    allocations_free_context(&free, key);
    kernels_invalidate(NULL);
    lock_tables();
    map_remove(&created_contexts, key);
    unlock_tables();
}

void describe_context_end(struct call *call, CUcontext context) {
    end_context(call, (uintptr_t)context);
}

void describe_primary_end(struct call *call, uint64_t device) {
    end_context(call, device);
}
