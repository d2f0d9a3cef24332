/* Driver hooks: initialisation, look-ups, contexts and the profiler's range. */
#include "driver_hook.h"

#include "../session/session.h"
#include "../stack/python.h"
#include "describe_memory.h"

#include <cudaProfiler.h>

/* clang-format off */
DRIVER_HOOK(cuInit, , 2000, SETUP, 0, (unsigned flags), (flags), )

DRIVER_HOOK(cuCtxCreate, _v2, 3020, SETUP, 0,
    (CUcontext *context, unsigned flags, CUdevice device), (context, flags, device),
    describe_context_begin(call, context))
DRIVER_HOOK(cuCtxCreate, _v3, 11040, SETUP, 0,
    (CUcontext *context, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice device),
    (context, affinity, count, flags, device),
    describe_context_begin(call, context))
DRIVER_HOOK(cuCtxCreate, _v4, 12050, SETUP, 0,
    (CUcontext *context, CUctxCreateParams *options, unsigned flags, CUdevice device), (context, options, flags, device),
    describe_context_begin(call, context))
DRIVER_HOOK(cuCtxDestroy, _v2, 4000, TEARDOWN, 0, (CUcontext context), (context), describe_context_end(call, context))
DRIVER_HOOK(cuGreenCtxCreate, , 12040, SETUP, 0,
    (CUgreenCtx *context, CUdevResourceDesc resources, CUdevice device, unsigned flags), (context, resources, device, flags), )
DRIVER_HOOK(cuGreenCtxDestroy, , 12040, TEARDOWN, 0, (CUgreenCtx context), (context), )

DRIVER_HOOK(cuDevicePrimaryCtxRetain, , 7000, SETUP, 0, (CUcontext *context, CUdevice device), (context, device), )
#define PRIMARY_HOOK(name, abi, version, has_ended) \
    DRIVER_HOOK(name, abi, version, TEARDOWN, 0, (CUdevice device), (device), if (has_ended) describe_primary_end(call, device + 1))
PRIMARY_HOOK(cuDevicePrimaryCtxRelease, , 7000, !driver_primary_is_active(device))
PRIMARY_HOOK(cuDevicePrimaryCtxRelease, _v2, 11000, !driver_primary_is_active(device))
PRIMARY_HOOK(cuDevicePrimaryCtxReset, , 7000, true)
PRIMARY_HOOK(cuDevicePrimaryCtxReset, _v2, 11000, true)

DRIVER_HOOK(cuProfilerStart, , 4000, OTHER, 0, (), (), describe_profiler(call, TRACE_RANGE_START))
DRIVER_HOOK(cuProfilerStop, , 4000, OTHER, 0, (), (), describe_profiler(call, TRACE_RANGE_END))
/* clang-format on */

/* PyTorch calls this on entering a backward pass, and it may be that thread's only CUDA call during the pass. */
UNRECORDED_HOOK(cuDevicePrimaryCtxGetState, , 7000, (CUdevice device, unsigned *flags, int *active),
                (device, flags, active), python_note_backward())

#define SWAP_ANSWER                                            \
    if (name && answer && *answer && !session_is_opening_here) \
    *answer = lookup_swap(name, *answer)

UNRECORDED_HOOK(cuGetProcAddress, , 11030, (const char *name, void **answer, int version, cuuint64_t flags),
                (name, answer, version, flags), SWAP_ANSWER)
UNRECORDED_HOOK(cuGetProcAddress, _v2, 12000,
                (const char *name, void **answer, int version, cuuint64_t flags, CUdriverProcAddressQueryResult *found),
                (name, answer, version, flags, found), SWAP_ANSWER)
