/* Driver hooks: synchronization, queries, and the events that order streams. */
#include "driver_hook.h"

#include "describe.h"
#include "polling.h"

/* These record no stream, since they apply to all the streams of a context. */
#define CONTEXT_EVENT_HOOK(name, version, kind, context_type)                                      \
    DRIVER_HOOK(name, , version, kind, 0, (context_type context, CUevent event), (context, event), \
                describe_object(call, event))

/* clang-format off */
DRIVER_HOOK(cuCtxSynchronize, , 2000, DEVICE_SYNC, 0, (), (), )
DRIVER_HOOK(cuCtxSynchronize, _v2, 13000, DEVICE_SYNC, 0, (CUcontext context), (context), )
DRIVER_STREAM_HOOK(cuStreamSynchronize, , 2000, _ptsz, STREAM_SYNC, 0,
    (CUstream stream), (stream),
    describe_stream(call, stream))
DRIVER_HOOK(cuEventSynchronize, , 2000, EVENT_SYNC, 0,
    (CUevent event), (event),
    describe_object(call, event))

QUERY_BODY(CUresult, body_cuEventQuery, "cuEventQuery", 0, EVENT, (CUevent handle))
DRIVER_ENTRY(body_cuEventQuery, cuEventQuery, cuEventQuery, 2000, TRACE_STREAM_LEGACY, (CUevent handle), (handle))
QUERY_BODY(CUresult, body_cuStreamQuery, "cuStreamQuery", 0, STREAM, (CUstream handle))
DRIVER_STREAM_ENTRIES(cuStreamQuery, , 2000, _ptsz, (CUstream handle), (handle))

DRIVER_STREAM_HOOK(cuEventRecord, , 2000, _ptsz, EVENT_RECORD, 0,
    (CUevent event, CUstream stream), (event, stream),
    describe_object(call, event), describe_stream(call, stream))
DRIVER_STREAM_HOOK(cuEventRecordWithFlags, , 11010, _ptsz, EVENT_RECORD, 0,
    (CUevent event, CUstream stream, unsigned flags), (event, stream, flags),
    describe_object(call, event), describe_stream(call, stream))
DRIVER_STREAM_HOOK(cuStreamWaitEvent, , 3020, _ptsz, STREAM_WAIT, 0,
    (CUstream stream, CUevent event, unsigned flags), (stream, event, flags),
    describe_object(call, event), describe_stream(call, stream))
CONTEXT_EVENT_HOOK(cuCtxRecordEvent, 12050, EVENT_RECORD, CUcontext)
CONTEXT_EVENT_HOOK(cuCtxWaitEvent, 12050, STREAM_WAIT, CUcontext)
CONTEXT_EVENT_HOOK(cuGreenCtxRecordEvent, 12040, EVENT_RECORD, CUgreenCtx)
CONTEXT_EVENT_HOOK(cuGreenCtxWaitEvent, 12040, STREAM_WAIT, CUgreenCtx)
/* clang-format on */
