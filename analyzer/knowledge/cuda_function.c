#include "knowledge/cuda_function.h"

#include "base/numbers.h"
#include "base/text.h"

/* The first row with a word that is in the name decides. */
static const struct {
    enum call_kind kind;
    const char *words;
} call_kinds[] = {
    {CALL_GRAPH_LAUNCH, "GraphLaunch"},
    {CALL_OTHER, "Graph"},
    {CALL_LAUNCH, "LaunchKernel LaunchCooperativeKernel"},
    {CALL_COPY, "Memcpy"},
    {CALL_MEMSET, "Memset"},
    {CALL_ALLOCATE, "Malloc MemAlloc HostAlloc HostRegister MemCreate"},
    {CALL_FREE, "Free HostUnregister MemRelease"},
    {CALL_SYNC, "Synchronize"},
    {CALL_QUERY, "EventQuery StreamQuery MemGetInfo GetDeviceProperties"},
    {CALL_EVENT_RECORD, "EventRecord RecordEvent WriteValue SignalExternalSemaphores"},
    {CALL_STREAM_WAIT, "WaitEvent"},
    {CALL_VALUE_WAIT, "WaitValue WaitExternalSemaphores BatchMemOp"},
    {CALL_HOST_FUNCTION, "LaunchHostFunc StreamAddCallback"},
    {CALL_PREFETCH, "Prefetch"},
    {CALL_MODULE_LOAD, "ModuleLoad LibraryLoad"},
};

enum call_kind call_kind_of(const char *api_name) {
    for (size_t i = 0; i < COUNT_OF(call_kinds); i++)
        if (text_contains_any(api_name, call_kinds[i].words))
            return call_kinds[i].kind;
    return CALL_OTHER;
}

bool api_has_trait(const char *api_name, enum api_trait trait) {
    static const char *const words[] = {
        [API_RUNTIME] = "cuda",
        [API_ASYNC] = "Async",
        [API_USES_POOL] = "Async Pool",
        [API_PINS] = "Host",
        [API_MAPS_MEMORY] = "cuMemMap cuMemUnmap cuMemSetAccess",
        [API_BEGINS_CAPTURE] = "StreamBeginCapture",
        [API_ENDS_CAPTURE] = "StreamEndCapture",
        [API_STARTS_PROFILER] = "ProfilerStart",
        [API_STOPS_PROFILER] = "ProfilerStop",
        [API_POLLS] = "Query",
    };
    return text_contains_any(api_name, words[trait]);
}
