#include "knowledge/cuda_function.h"

#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

/* The first fragment found in the name decides. */
static const struct {
    const char *fragment;
    enum call_kind kind;
} call_kinds[] = {
    {"GraphLaunch", CALL_GRAPH_LAUNCH},
    {"Graph", CALL_OTHER},
    {"LaunchKernel", CALL_LAUNCH},
    {"LaunchCooperativeKernel", CALL_LAUNCH},
    {"Memcpy", CALL_COPY},
    {"Memset", CALL_MEMSET},
    {"Malloc", CALL_ALLOCATE},
    {"MemAlloc", CALL_ALLOCATE},
    {"HostAlloc", CALL_ALLOCATE},
    {"HostRegister", CALL_ALLOCATE},
    {"MemCreate", CALL_ALLOCATE},
    {"Free", CALL_FREE},
    {"HostUnregister", CALL_FREE},
    {"MemRelease", CALL_FREE},
    {"Synchronize", CALL_SYNC},
    {"EventQuery", CALL_QUERY},
    {"StreamQuery", CALL_QUERY},
    {"MemGetInfo", CALL_QUERY},
    {"GetDeviceProperties", CALL_QUERY},
    {"EventRecord", CALL_EVENT_RECORD},
    {"RecordEvent", CALL_EVENT_RECORD},
    {"WriteValue", CALL_EVENT_RECORD},
    {"SignalExternalSemaphores", CALL_EVENT_RECORD},
    {"WaitEvent", CALL_STREAM_WAIT},
    {"WaitValue", CALL_VALUE_WAIT},
    {"WaitExternalSemaphores", CALL_VALUE_WAIT},
    {"BatchMemOp", CALL_VALUE_WAIT},
    {"LaunchHostFunc", CALL_HOST_FUNCTION},
    {"StreamAddCallback", CALL_HOST_FUNCTION},
    {"Prefetch", CALL_PREFETCH},
    {"ModuleLoad", CALL_MODULE_LOAD},
    {"LibraryLoad", CALL_MODULE_LOAD},
};

enum call_kind call_kind_of(const char *api_name) {
    for (size_t i = 0; i < COUNT_OF(call_kinds); i++)
        if (strstr(api_name, call_kinds[i].fragment))
            return call_kinds[i].kind;
    return CALL_OTHER;
}

bool api_has_trait(const char *api_name, enum api_trait trait) {
    static const char *const words[] = {
        [API_RUNTIME] = "cuda",
        [API_ASYNC] = "Async",
        [API_USES_POOL] = "Async Pool",
        [API_PINS] = "Host",
        [API_MAPS_MEMORY] = MAP_MEMORY_FUNCTION " cuMemUnmap cuMemSetAccess",
        [API_BEGINS_CAPTURE] = "StreamBeginCapture",
        [API_ENDS_CAPTURE] = "StreamEndCapture",
        [API_STARTS_PROFILER] = "ProfilerStart",
        [API_STOPS_PROFILER] = "ProfilerStop",
        [API_POLLS] = "Query",
    };
    return text_contains_any(api_name, words[trait]);
}
