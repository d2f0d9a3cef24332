/* Tells what a function of the CUDA runtime or driver does from its name. */
#pragma once

#include <stdbool.h>

#include "model/events.h"

enum call_kind call_kind_of(const char *api_name);

enum api_trait {
    API_RUNTIME, /* rather than the driver's */
    API_ASYNC,
    API_USES_POOL, /* of an allocation or a free: it is stream-ordered */
    API_PINS,      /* of an allocation: it is of host memory */
    API_MAPS_MEMORY,
    API_BEGINS_CAPTURE,
    API_ENDS_CAPTURE,
    API_STARTS_PROFILER,
    API_STOPS_PROFILER,
    API_POLLS, /* of a query: it asks whether an event or a stream is done */
};

bool api_has_trait(const char *api_name, enum api_trait trait);

/* PyTorch calls this for each block of an expandable segment. */
#define MAP_MEMORY_FUNCTION "cuMemMap"
