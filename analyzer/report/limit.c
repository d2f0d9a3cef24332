/* The one sentence that says what limits the job. It judges the steady steps of all devices together, and leaves out
 * a server's wait for requests, which is no limit of the job's. */
#include "report/timing.h"

static const double MIN_LOSS = 0.15;   /* a smaller share of the time does not make a limit, */
static const double MIN_COMPUTE = 0.7; /* unless there are so many that less than this is left for kernels */

#define USE(category) (1U << (category))

/* The first row is the one that a healthy job has. */
static const struct limit {
    uint32_t uses;
    bool has_place;              /* one line may be to blame */
    const char *name, *activity; /* of the GPU */
} limits[] = {
    {USE(BUSY_COMPUTE) | USE(IDLE_QUEUED), false, "GPU-bound", "running kernels back to back"},
    {USE(IDLE_INPUT), true, "Input-bound", "waiting for its next batch"},
    {USE(IDLE_DISPATCH) | USE(IDLE_LAUNCH), false, "Launch-bound", "waiting for the host to launch more work"},
    {USE(IDLE_REFILL), true, "Sync-bound", "idle after a sync has emptied its queue"},
    {USE(IDLE_HOST), true, "Host-bound", "waiting out long stretches of host work"},
    {USE(IDLE_HOST_FUNCTION), true, "Host-bound", "waiting for a host function"},
    {USE(IDLE_SLOW_CALL), true, "Host-bound", "waiting for the host to return from a slow CUDA call"},
    {USE(BUSY_COMMUNICATION), false, "Communication-bound", "on communication with no compute beside it"},
    {USE(BUSY_COPY) | USE(IDLE_STAGING), false, "Copy-bound", "waiting for copies"},
    {USE(IDLE_PREFETCH), true, "Copy-bound", "waiting for managed memory to be prefetched"},
    {USE(IDLE_ALLOCATION), true, "Allocation-bound", "waiting for the host to allocate and free memory"},
    {USE(IDLE_MODULE_LOAD), false, "Bound by loading code", "waiting for CUDA to load kernels"},
    {USE(IDLE_STREAM_WAIT), true, "Bound by waits between streams",
     "idle while a stream waits for another or for a signal"},
    {USE(IDLE_UNKNOWN), false, "The limit is unknown", "on something that the trace does not show"},
};

static int64_t time_in(const struct limit *limit, const struct time_breakdown *usage) {
    int64_t total_ns = 0;
    for (int category = 0; category < TIME_CATEGORY_COUNT; category++)
        accumulate(&total_ns, limit->uses & USE(category) ? usage->category_ns[category] : 0);
    return total_ns;
}

/* The largest loss other than `but`. */
static const struct limit *largest_loss(const struct time_breakdown *usage, const struct limit *but) {
    const struct limit *largest = NULL;
    for (const struct limit *limit = limits + 1; limit < limits + COUNT_OF(limits); limit++)
        if (limit != but && (!largest || time_in(limit, usage) > time_in(largest, usage)))
            largest = limit;
    return largest;
}

const char *limit_in_words(struct report *report, const struct summary *summary) {
    struct time_breakdown usage = {0}, recorded = {0};
    bool steady = false;
    array_each(timeline, &summary->timing.timelines) {
        steady |= timeline_judged(timeline) == &timeline->steady;
    }
    array_each(timeline, &summary->timing.timelines) {
        struct time_breakdown own = steady ? timeline_usual_breakdown(timeline) : timeline->whole;
        breakdown_add(&usage, &own);
        breakdown_add(&recorded, steady ? &timeline->steady : &timeline->whole);
    }
    bool serves = usage.category_ns[IDLE_REQUESTS];
    usage.category_ns[IDLE_REQUESTS] = 0;
    int64_t total_ns = breakdown_sum(&usage, 0, TIME_CATEGORY_COUNT);
    /* One op is busy for all of its own span, which says nothing. */
    if (!total_ns || usage.launches < 2)
        return NULL;

    const struct limit *limit = largest_loss(&usage, NULL), *second = largest_loss(&usage, limit);
    if (share_of(time_in(limit, &usage), total_ns) < MIN_LOSS &&
        share_of(time_in(limits, &usage), total_ns) >= MIN_COMPUTE)
        limit = limits;

    int64_t limit_ns = time_in(limit, &usage);
    double second_share = share_of(time_in(second, &usage), total_ns);
    const char *period = steady ? "the step time" : serves ? "the time with requests" : "the time";
    const char *place = limit->has_place ? idle_place_in_words(report, summary, __builtin_ctz(limit->uses),
                                                               time_in(limit, &recorded), steady)
                                         : "";
    const char *also = second_share < MIN_LOSS ? ""
                                               : arena_printf(&report->arena, ", and %s %s",
                                                              units_share(second_share).text, second->activity);
    return arena_printf(&report->arena, "%s: the GPU spends %s of %s %s%s%s.", limit->name,
                        units_share(share_of(limit_ns, total_ns)).text, period, limit->activity, place, also);
}
