#include "tree/limit.h"

/* With less than this left for kernels, the largest avoidable part is the limit even if it is not large. */
static const double MIN_COMPUTE_SHARE = 0.7;

#define BIT CATEGORY_BIT

/* A server's wait for requests is in no row, since it is no limit of the job's. */
const struct limit_kind limit_kinds[] = {
    {"gpu-bound", "GPU-bound", BIT(BUSY_COMPUTE) | BIT(IDLE_QUEUED), "running kernels back to back", false},
    {"input-bound", "Input-bound", BIT(IDLE_INPUT), "waiting for its next batch", true},
    {"launch-bound", "Launch-bound", BIT(IDLE_DISPATCH) | BIT(IDLE_LAUNCH), "waiting for the host to launch more work",
     false},
    {"sync-bound", "Sync-bound", BIT(IDLE_REFILL), "idle after a sync has emptied its queue", true},
    {"host-bound", "Host-bound", BIT(IDLE_HOST), "waiting out long stretches of host work", true},
    {"host-bound", "Host-bound", BIT(IDLE_GIL), "waiting while another thread holds the GIL", true},
    {"host-bound", "Host-bound", BIT(IDLE_GARBAGE), "waiting for Python to collect garbage", true},
    {"host-bound", "Host-bound", BIT(IDLE_COMPILATION), "waiting for the host to compile", true},
    {"host-bound", "Host-bound", BIT(IDLE_HOST_FUNCTION), "waiting for a host function", true},
    {"host-bound", "Host-bound", BIT(IDLE_SLOW_CALL), "waiting for the host to return from a slow CUDA call", true},
    {"communication-bound", "Communication-bound", BIT(BUSY_COMMUNICATION),
     "on communication with no compute beside it", false},
    {"copy-bound", "Copy-bound", BIT(BUSY_COPY) | BIT(IDLE_STAGING), "waiting for copies", false},
    {"copy-bound", "Copy-bound", BIT(IDLE_PREFETCH), "waiting for managed memory to be prefetched", true},
    {"allocation-bound", "Allocation-bound", BIT(IDLE_ALLOCATION), "waiting for the host to allocate and free memory",
     true},
    {"module-load-bound", "Bound by loading code", BIT(IDLE_MODULE_LOAD), "waiting for CUDA to load kernels", false},
    {"stream-wait-bound", "Bound by waits between streams", BIT(IDLE_STREAM_WAIT),
     "idle while a stream waits for another or for a signal", true},
    {"unknown", "The limit is unknown", BIT(IDLE_UNKNOWN), "on something that the trace does not show", false},
};
const size_t limit_kind_count = COUNT_OF(limit_kinds);

double limit_share(const struct limit_kind *kind, const struct mean_step *step) {
    return (double)breakdown_sum(&step->breakdown, kind->categories) / (double)MAX(step->ns, 1);
}

static const struct limit_kind *largest_avoidable(const struct mean_step *step, const struct limit_kind *except) {
    const struct limit_kind *largest = NULL;
    for (const struct limit_kind *kind = limit_kinds + 1; kind < limit_kinds + limit_kind_count; kind++)
        if (kind != except && (!largest || limit_share(kind, step) > limit_share(largest, step)))
            largest = kind;
    return largest;
}

struct limit limit_find(const struct mean_step *step) {
    /* One op is busy for all of its own span, which says nothing. */
    if (!breakdown_sum(&step->breakdown, ALL_CATEGORIES) || step->timeline->whole.launches < 2)
        return (struct limit){0};
    const struct limit_kind *first = largest_avoidable(step, NULL), *second = largest_avoidable(step, first);
    if (limit_share(first, step) < LARGE_SHARE && limit_share(limit_kinds, step) >= MIN_COMPUTE_SHARE)
        first = limit_kinds;
    return (struct limit){first, limit_share(second, step) < LARGE_SHARE ? NULL : second};
}
