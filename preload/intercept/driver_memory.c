/* Driver hooks: allocating, mapping and freeing. */
#include "driver_hook.h"

#include "../record/allocations.h"
#include "describe_memory.h"

/* clang-format off */
DRIVER_HOOK(cuMemAlloc, _v2, 3020, ALLOCATE, 0,
    (CUdeviceptr *address, size_t bytes), (address, bytes),
    describe_allocation(call, TRACE_MEMORY_DEVICE, RESULT(address), bytes, 0))
DRIVER_HOOK(cuMemAllocPitch, _v2, 3020, ALLOCATE, 0,
    (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
    (address, pitch, width, height, element_bytes),
    describe_allocation(call, TRACE_MEMORY_DEVICE, RESULT(address), (call->ok ? *pitch : width) * height, 0))
DRIVER_HOOK(cuMemAllocManaged, , 6000, ALLOCATE, 0,
    (CUdeviceptr *address, size_t bytes, unsigned flags), (address, bytes, flags),
    describe_allocation(call, TRACE_MEMORY_MANAGED, RESULT(address), bytes, 0))
DRIVER_HOOK(cuMemFree, _v2, 3020, FREE, 0,
    (CUdeviceptr address), (address),
    describe_free(call, address))

DRIVER_HOOK(cuMemAllocHost, _v2, 3020, ALLOCATE, 0,
    (void **address, size_t bytes), (address, bytes),
    describe_allocation(call, TRACE_MEMORY_PINNED, RESULT(address), bytes, 0))
DRIVER_HOOK(cuMemHostAlloc, , 2020, ALLOCATE, 0,
    (void **address, size_t bytes, unsigned flags), (address, bytes, flags),
    describe_allocation(call, TRACE_MEMORY_PINNED, RESULT(address), bytes, 0))
DRIVER_HOOK(cuMemFreeHost, , 2000, FREE, 0,
    (void *address), (address),
    describe_free(call, (uintptr_t)address))
DRIVER_HOOK(cuMemHostRegister, , 4000, ALLOCATE, 0,
    (void *address, size_t bytes, unsigned flags), (address, bytes, flags),
    describe_allocation(call, TRACE_MEMORY_REGISTERED, (uintptr_t)address, bytes, 0))
DRIVER_HOOK(cuMemHostRegister, _v2, 6050, ALLOCATE, 0,
    (void *address, size_t bytes, unsigned flags), (address, bytes, flags),
    describe_allocation(call, TRACE_MEMORY_REGISTERED, (uintptr_t)address, bytes, 0))
DRIVER_HOOK(cuMemHostUnregister, , 4000, FREE, 0,
    (void *address), (address),
    describe_free(call, (uintptr_t)address))

DRIVER_STREAM_HOOK(cuMemAllocAsync, , 11020, _ptsz, ALLOCATE, 0,
    (CUdeviceptr *address, size_t bytes, CUstream stream), (address, bytes, stream),
    describe_pool_allocation(call, RESULT(address), bytes, stream))
DRIVER_STREAM_HOOK(cuMemAllocFromPoolAsync, , 11020, _ptsz, ALLOCATE, 0,
    (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream), (address, bytes, pool, stream),
    describe_pool_allocation(call, RESULT(address), bytes, stream))
DRIVER_STREAM_HOOK(cuMemFreeAsync, , 11020, _ptsz, FREE, 0,
    (CUdeviceptr address, CUstream stream), (address, stream),
    describe_stream(call, stream), describe_free(call, address))

DRIVER_HOOK(cuMemCreate, , 10020, ALLOCATE, 0,
    (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties, unsigned long long flags),
    (handle, bytes, properties, flags),
    describe_create(call, RESULT(handle), bytes, properties))
DRIVER_HOOK(cuMemRetainAllocationHandle, , 11000, OTHER, 0,
    (CUmemGenericAllocationHandle *handle, void *address), (handle, address),
    if (call->ok) physical_retain(*handle))
DRIVER_HOOK(cuMemRelease, , 10020, FREE, 0,
    (CUmemGenericAllocationHandle handle), (handle),
    describe_release(call, handle))
DRIVER_HOOK(cuMemMap, , 10020, MAP, 0,
    (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags),
    (address, bytes, offset, handle, flags),
    call->row->size = bytes; if (call->ok) physical_map(handle, address, bytes))
DRIVER_HOOK(cuMemUnmap, , 10020, MAP, 0,
    (CUdeviceptr address, size_t bytes), (address, bytes),
    describe_unmap(call, address, bytes))
DRIVER_HOOK(cuMemSetAccess, , 10020, MAP, 0,
    (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count), (address, bytes, access, count),
    call->row->size = bytes)
DRIVER_HOOK(cuMemPoolTrimTo, , 11020, MAP, 0, (CUmemoryPool pool, size_t kept_bytes), (pool, kept_bytes), )

/* IPC memory belongs to the process that exported it, so these record no allocation. */
DRIVER_HOOK(cuIpcOpenMemHandle, , 4010, MAP, 0,
    (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), (address, handle, flags), describe_ipc_open(call))
DRIVER_HOOK(cuIpcOpenMemHandle, _v2, 11000, MAP, 0,
    (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), (address, handle, flags), describe_ipc_open(call))
DRIVER_HOOK(cuIpcCloseMemHandle, , 4010, MAP, 0, (CUdeviceptr address), (address), )

DRIVER_HOOK(cuMemGetInfo, _v2, 3020, QUERY, 0, (size_t *free_bytes, size_t *total_bytes), (free_bytes, total_bytes), )
/* clang-format on */
