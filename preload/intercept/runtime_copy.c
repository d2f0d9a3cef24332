/* Runtime hooks: copies and memsets. Where the arguments alone do not give the size, the driver hook describes the
 * copy. */
#include "runtime_hook.h"

#define SYMBOL ((struct memory_place){TRACE_PLACE_DEVICE, 0})
#define KIND enum cudaMemcpyKind kind

#define BLOCKING_COPY(name, params, args, description) \
    RUNTIME_STREAM_HOOK(name, _ptds, COPY, BLOCKING, params, args, describe_stream(call, NULL); description)
#define COPY(name, params, args, description)      \
    BLOCKING_COPY(name, params, args, description) \
    RUNTIME_STREAM_HOOK(                           \
        name##Async, _ptsz, COPY, 0, WITH_STREAM params, PLUS_STREAM args, describe_stream(call, stream); description)

/* CUDA 13 changed these signatures. */
#define BATCH(name, major, params, args)                                                   \
    RUNTIME_BODY(body_##name##major, #name, COPY, 0, WITH_STREAM params, PLUS_STREAM args, \
                 describe_stream(call, stream))                                            \
    RUNTIME_ENTRIES(body_##name##major, name, _ptsz, major, WITH_STREAM params, PLUS_STREAM args)

#define MEMSET(name, params, args, bytes)                                                                \
    RUNTIME_STREAM_HOOK(name, _ptds, MEMSET, BLOCKING, params, args, describe_memset(call, bytes, NULL)) \
    RUNTIME_STREAM_HOOK(name##Async, _ptsz, MEMSET, 0, WITH_STREAM params, PLUS_STREAM args,             \
                        describe_memset(call, bytes, stream))

/* clang-format off */
COPY(cudaMemcpy, (void *to, const void *from, size_t bytes, KIND), (to, from, bytes, kind),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
COPY(cudaMemcpy2D, (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, KIND),
    (to, to_pitch, from, from_pitch, width, height, kind),
    describe_copy(call, PLACE_OF(to), PLACE_OF(from), width * height))
COPY(cudaMemcpy3D, (const struct cudaMemcpy3DParms *copy), (copy), )
COPY(cudaMemcpy3DPeer, (const struct cudaMemcpy3DPeerParms *copy), (copy), )
COPY(cudaMemcpyToSymbol, (const void *to, const void *from, size_t bytes, size_t offset, KIND), (to, from, bytes, offset, kind),
    describe_copy(call, SYMBOL, PLACE_OF(from), bytes))
COPY(cudaMemcpyFromSymbol, (void *to, const void *from, size_t bytes, size_t offset, KIND), (to, from, bytes, offset, kind),
    describe_copy(call, PLACE_OF(to), SYMBOL, bytes))

/* These two have no per-thread form. */
RUNTIME_HOOK(cudaMemcpyPeer, COPY, BLOCKING,
    (void *to, int to_device, const void *from, int from_device, size_t bytes), (to, to_device, from, from_device, bytes),
    describe_stream(call, NULL), describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))
RUNTIME_HOOK(cudaMemcpyPeerAsync, COPY, 0,
    (void *to, int to_device, const void *from, int from_device, size_t bytes, cudaStream_t stream),
    (to, to_device, from, from_device, bytes, stream),
    describe_stream(call, stream), describe_copy(call, PLACE_OF(to), PLACE_OF(from), bytes))

COPY(cudaMemcpyToArray, (cudaArray_t to, size_t x, size_t y, const void *from, size_t bytes, KIND), (to, x, y, from, bytes, kind),
    describe_copy(call, ARRAY, PLACE_OF(from), bytes))
COPY(cudaMemcpyFromArray, (void *to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, KIND), (to, from, x, y, bytes, kind),
    describe_copy(call, PLACE_OF(to), ARRAY, bytes))
BLOCKING_COPY(cudaMemcpyArrayToArray,
    (cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y, size_t bytes, KIND),
    (to, to_x, to_y, from, x, y, bytes, kind),
    describe_copy(call, ARRAY, ARRAY, bytes))
COPY(cudaMemcpy2DToArray, (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height, KIND),
    (to, x, y, from, pitch, width, height, kind),
    describe_copy(call, ARRAY, PLACE_OF(from), width * height))
COPY(cudaMemcpy2DFromArray, (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height, KIND),
    (to, pitch, from, x, y, width, height, kind),
    describe_copy(call, PLACE_OF(to), ARRAY, width * height))
BLOCKING_COPY(cudaMemcpy2DArrayToArray,
    (cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height, KIND),
    (to, to_x, to_y, from, x, y, width, height, kind),
    describe_copy(call, ARRAY, ARRAY, width * height))

BATCH(cudaMemcpyBatchAsync, 12,
    (void **to, void **from, size_t *sizes, size_t count, struct cudaMemcpyAttributes *attributes, size_t *indices,
     size_t attribute_count, size_t *failed),
    (to, from, sizes, count, attributes, indices, attribute_count, failed))
BATCH(cudaMemcpyBatchAsync, 13,
    (void *const *to, const void *const *from, const size_t *sizes, size_t count, struct cudaMemcpyAttributes *attributes,
     size_t *indices, size_t attribute_count),
    (to, from, sizes, count, attributes, indices, attribute_count))
BATCH(cudaMemcpy3DBatchAsync, 12,
    (size_t count, struct cudaMemcpy3DBatchOp *copies, size_t *failed, unsigned long long flags), (count, copies, failed, flags))
BATCH(cudaMemcpy3DBatchAsync, 13,
    (size_t count, struct cudaMemcpy3DBatchOp *copies, unsigned long long flags), (count, copies, flags))

MEMSET(cudaMemset, (void *to, int value, size_t bytes), (to, value, bytes), bytes)
MEMSET(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height), (to, pitch, value, width, height),
    width * height)
MEMSET(cudaMemset3D, (struct cudaPitchedPtr to, int value, struct cudaExtent extent), (to, value, extent),
    extent.width * extent.height * extent.depth)
/* clang-format on */
