/* Driver hooks: work on a stream other than kernels, copies and memsets. */
#include "driver_hook.h"

#include "describe.h"
#include "host_functions.h"

#include <stdlib.h>

#if CUDA_VERSION < 13010
CUresult cuLaunchHostFunc_v2(CUstream, CUhostFn, void *, unsigned);
CUresult cuLaunchHostFunc_v2_ptsz(CUstream, CUhostFn, void *, unsigned);
#endif

/* The first parameters are `stream`, `function` and `data`. The runtime's calls come through here too. */
#define HOST_FUNCTION_HOOK(name, abi, version, timed, params, args)                                   \
    HOOK_BODY(CUresult, queue_##name##abi, #name, HOST_FUNCTION, 0, params, args,                     \
              describe_object(call, function == timed ? data : NULL), describe_stream(call, stream))  \
    static ALWAYS_INLINE bool body_##name##abi##_is_pass_through(void) {                              \
        return queue_##name##abi##_is_pass_through();                                                 \
    }                                                                                                 \
    static CUresult body_##name##abi(CUresult(*real) params, enum trace_stream stream_0 AND params) { \
        void *wrapped = host_function_wrap(function, data, stream ?: (CUstream)(uintptr_t)stream_0);  \
        function = wrapped ? timed : function;                                                        \
        data = wrapped ?: data;                                                                       \
        CUresult result = queue_##name##abi(real, stream_0 AND args);                                 \
        if (result != CUDA_SUCCESS)                                                                   \
            free(wrapped);                                                                            \
        return result;                                                                                \
    }                                                                                                 \
    DRIVER_STREAM_ENTRIES(name, abi, version, _ptsz, params, args)

#define VALUE_HOOK(name, abi, version, kind, type)                                         \
    DRIVER_STREAM_HOOK(name, abi, version, _ptsz, kind, 0,                                 \
                       (CUstream stream, CUdeviceptr address, type value, unsigned flags), \
                       (stream, address, value, flags), call->row->object = address, describe_stream(call, stream))
#define VALUE_HOOKS(name, version, kind, type) \
    VALUE_HOOK(name, , version, kind, type) VALUE_HOOK(name, _v2, 11070, kind, type)

/* A batch is recorded as its first wait, or else as its last write. */
static void describe_batch(struct call *call, const CUstreamBatchMemOpParams *batch, unsigned count) {
    for (unsigned i = 0; call->ok && i < count; i++) {
        CUstreamBatchMemOpType type = batch[i].operation;
        if (type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64)
            call->row->object = batch[i].writeValue.address;
        if (type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
            call->row->object = batch[i].waitValue.address;
            call->row->kind = TRACE_CALL_VALUE_WAIT;
            return;
        }
    }
}

#define BATCH_HOOK(abi, version)                                                                           \
    DRIVER_STREAM_HOOK(cuStreamBatchMemOp, abi, version, _ptsz, VALUE_WRITE, 0,                            \
                       (CUstream stream, unsigned count, CUstreamBatchMemOpParams *batch, unsigned flags), \
                       (stream, count, batch, flags), describe_batch(call, batch, count),                  \
                       describe_stream(call, stream))

#define SEMAPHORE_HOOK(name, kind, options_type)                                                                       \
    DRIVER_STREAM_HOOK(name, , 10000, _ptsz, kind, 0,                                                                  \
                       (const CUexternalSemaphore *all, const options_type *options, unsigned count, CUstream stream), \
                       (all, options, count, stream), describe_object(call, call->ok &&count ? *all : NULL),           \
                       describe_stream(call, stream))

#define PREFETCH_BATCH_HOOK(name)                                                                         \
    DRIVER_STREAM_HOOK(name, , 13000, _ptsz, PREFETCH, 0,                                                 \
                       (CUdeviceptr * addresses, size_t * sizes, size_t count, CUmemLocation * places,    \
                        size_t * indices, size_t place_count, unsigned long long flags, CUstream stream), \
                       (addresses, sizes, count, places, indices, place_count, flags, stream),            \
                       describe_prefetch(call, sizes, count, stream))

/* clang-format off */
HOST_FUNCTION_HOOK(cuLaunchHostFunc, , 10000, timed_host_function,
    (CUstream stream, CUhostFn function, void *data), (stream, function, data))
HOST_FUNCTION_HOOK(cuLaunchHostFunc, _v2, 13010, timed_host_function,
    (CUstream stream, CUhostFn function, void *data, unsigned mode), (stream, function, data, mode))
HOST_FUNCTION_HOOK(cuStreamAddCallback, , 5000, timed_stream_callback,
    (CUstream stream, CUstreamCallback function, void *data, unsigned flags), (stream, function, data, flags))

VALUE_HOOKS(cuStreamWaitValue32, 8000, VALUE_WAIT, cuuint32_t)
VALUE_HOOKS(cuStreamWaitValue64, 9000, VALUE_WAIT, cuuint64_t)
VALUE_HOOKS(cuStreamWriteValue32, 8000, VALUE_WRITE, cuuint32_t)
VALUE_HOOKS(cuStreamWriteValue64, 9000, VALUE_WRITE, cuuint64_t)
BATCH_HOOK(, 8000)
BATCH_HOOK(_v2, 11070)
SEMAPHORE_HOOK(cuWaitExternalSemaphoresAsync, VALUE_WAIT, CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS)
SEMAPHORE_HOOK(cuSignalExternalSemaphoresAsync, VALUE_WRITE, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS)

DRIVER_STREAM_HOOK(cuMemPrefetchAsync, , 8000, _ptsz, PREFETCH, 0,
    (CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream), (address, bytes, device, stream),
    describe_prefetch(call, &bytes, 1, stream))
DRIVER_STREAM_HOOK(cuMemPrefetchAsync, _v2, 12020, _ptsz, PREFETCH, 0,
    (CUdeviceptr address, size_t bytes, CUmemLocation place, unsigned flags, CUstream stream),
    (address, bytes, place, flags, stream),
    describe_prefetch(call, &bytes, 1, stream))
PREFETCH_BATCH_HOOK(cuMemPrefetchBatchAsync)
PREFETCH_BATCH_HOOK(cuMemDiscardAndPrefetchBatchAsync)
/* clang-format on */
