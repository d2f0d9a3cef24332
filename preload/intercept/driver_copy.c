/* Driver hooks: copies and memsets. */
#include "driver_hook.h"

#include "describe.h"

#if CUDA_VERSION < 13020
CUresult cuMemcpyWithAttributesAsync(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream);
CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream);
__typeof__(cuMemcpyWithAttributesAsync) cuMemcpyWithAttributesAsync_ptsz;
__typeof__(cuMemcpy3DWithAttributesAsync) cuMemcpy3DWithAttributesAsync_ptsz;
#endif

static struct memory_place side(CUmemorytype type, const void *host, CUdeviceptr device) {
    return type == CU_MEMORYTYPE_ARRAY ? ARRAY : type == CU_MEMORYTYPE_HOST ? PLACE_OF(host) : PLACE_OF(device);
}

/* The 2D, 3D and peer structs name these fields alike. */
#define SHAPED(copy, depth)                                                              \
    if (copy)                                                                            \
    describe_copy(call, side((copy)->dstMemoryType, (copy)->dstHost, (copy)->dstDevice), \
                  side((copy)->srcMemoryType, (copy)->srcHost, (copy)->srcDevice),       \
                  (copy)->WidthInBytes *(copy)->Height *(depth))

static void describe_batch(struct call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                           size_t count) {
    for (size_t i = 0; call->ok && i < count; i++)
        describe_copy(call, PLACE_OF(to[i]), PLACE_OF(from[i]), sizes[i]);
}

static struct memory_place operand(const CUmemcpy3DOperand *operand, size_t *element_bytes) {
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_ARRAY)
        return PLACE_OF(operand->op.ptr.ptr);
    *element_bytes = driver_element_bytes(operand->op.array.array);
    return ARRAY;
}

/* An extent counts the elements of an array, if there is one, and else bytes. */
static void describe_3d_batch(struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count) {
    for (const CUDA_MEMCPY3D_BATCH_OP *copy = copies; call->ok && copy < copies + count; copy++) {
        size_t element_bytes = 1;
        struct memory_place to = operand(&copy->dst, &element_bytes), from = operand(&copy->src, &element_bytes);
        describe_copy(call, to, from, copy->extent.width * copy->extent.height * copy->extent.depth * element_bytes);
    }
}

#define BLOCKING_COPY(name, abi, version, params, args, description)                                         \
    DRIVER_STREAM_HOOK(name, abi, version, _ptds, COPY, BLOCKING, params, args, describe_stream(call, NULL); \
                       description)
#define ASYNC_COPY(name, abi, version, params, args, description)                                \
    DRIVER_STREAM_HOOK(name, abi, version, _ptsz, COPY, 0, WITH_STREAM params, PLUS_STREAM args, \
                       describe_stream(call, stream);                                            \
                       description)
#define COPY(name, abi, version, params, args, description)      \
    BLOCKING_COPY(name, abi, version, params, args, description) \
    ASYNC_COPY(name##Async, abi, version, params, args, description)

/* Only the blocking forms ever had an older ABI. */
#define MEMSET(name, params, args, bytes)                                                                          \
    DRIVER_STREAM_HOOK(name, _v2, 3020, _ptds, MEMSET, BLOCKING, params, args, describe_memset(call, bytes, NULL)) \
    DRIVER_STREAM_HOOK(name##Async, , 3020, _ptsz, MEMSET, 0, WITH_STREAM params, PLUS_STREAM args,                \
                       describe_memset(call, bytes, stream))

/* clang-format off */
COPY(cuMemcpy, , 4000, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
COPY(cuMemcpyHtoD, _v2, 3020, (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
COPY(cuMemcpyDtoH, _v2, 3020, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
COPY(cuMemcpyDtoD, _v2, 3020, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
COPY(cuMemcpyPeer, , 4000, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes),
    (to, to_context, from, from_context, bytes),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))

COPY(cuMemcpyHtoA, _v2, 3020, (CUarray to, size_t offset, const void *from, size_t bytes), (to, offset, from, bytes),
    describe_copy(call, ARRAY, PLACE_OF(from), bytes))
COPY(cuMemcpyAtoH, _v2, 3020, (void *to, CUarray from, size_t offset, size_t bytes), (to, from, offset, bytes),
    describe_copy(call, PLACE_OF(to), ARRAY, bytes))
BLOCKING_COPY(cuMemcpyDtoA, _v2, 3020, (CUarray to, size_t offset, CUdeviceptr from, size_t bytes), (to, offset, from, bytes),
    describe_copy(call, ARRAY, PLACE_OF(from), bytes))
BLOCKING_COPY(cuMemcpyAtoD, _v2, 3020, (CUdeviceptr to, CUarray from, size_t offset, size_t bytes), (to, from, offset, bytes),
    describe_copy(call, PLACE_OF(to), ARRAY, bytes))
BLOCKING_COPY(cuMemcpyAtoA, _v2, 3020, (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes),
    (to, to_offset, from, from_offset, bytes),
    describe_copy(call, ARRAY, ARRAY, bytes))

COPY(cuMemcpy2D, _v2, 3020, (const CUDA_MEMCPY2D *copy), (copy), SHAPED(copy, 1))
BLOCKING_COPY(cuMemcpy2DUnaligned, _v2, 3020, (const CUDA_MEMCPY2D *copy), (copy), SHAPED(copy, 1))
COPY(cuMemcpy3D, _v2, 3020, (const CUDA_MEMCPY3D *copy), (copy), SHAPED(copy, copy->Depth))
COPY(cuMemcpy3DPeer, , 4000, (const CUDA_MEMCPY3D_PEER *copy), (copy), SHAPED(copy, copy->Depth))

ASYNC_COPY(cuMemcpyBatchAsync, , 12080,
    (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *indices,
     size_t attribute_count, size_t *failed),
    (to, from, sizes, count, attributes, indices, attribute_count, failed),
    describe_batch(call, to, from, sizes, count))
ASYNC_COPY(cuMemcpyBatchAsync, _v2, 13000,
    (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *indices,
     size_t attribute_count),
    (to, from, sizes, count, attributes, indices, attribute_count),
    describe_batch(call, to, from, sizes, count))
ASYNC_COPY(cuMemcpy3DBatchAsync, , 12080,
    (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed, unsigned long long flags), (count, copies, failed, flags),
    describe_3d_batch(call, copies, count))
ASYNC_COPY(cuMemcpy3DBatchAsync, _v2, 13000,
    (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags), (count, copies, flags),
    describe_3d_batch(call, copies, count))
ASYNC_COPY(cuMemcpyWithAttributesAsync, , 13020,
    (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *attributes), (to, from, bytes, attributes),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
ASYNC_COPY(cuMemcpy3DWithAttributesAsync, , 13020, (CUDA_MEMCPY3D_BATCH_OP *copy, unsigned long long flags), (copy, flags),
    describe_3d_batch(call, copy, 1))

MEMSET(cuMemsetD8, (CUdeviceptr to, unsigned char value, size_t count), (to, value, count), count)
MEMSET(cuMemsetD16, (CUdeviceptr to, unsigned short value, size_t count), (to, value, count), 2 * count)
MEMSET(cuMemsetD32, (CUdeviceptr to, unsigned value, size_t count), (to, value, count), 4 * count)
MEMSET(cuMemsetD2D8, (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height),
    (to, pitch, value, width, height), width * height)
MEMSET(cuMemsetD2D16, (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height),
    (to, pitch, value, width, height), 2 * width * height)
MEMSET(cuMemsetD2D32, (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height),
    (to, pitch, value, width, height), 4 * width * height)
/* clang-format on */
