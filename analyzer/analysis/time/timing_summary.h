/* Where each device's time went, step by step: the part of the summary that the timing analysis fills in. */
#pragma once

#include "analysis/steps/steps.h"
#include "base/histogram.h"

/* Digests number the causes, so new ones go last.
 *    name         in JSON */
#define IDLE_CAUSES(X)                \
    X(INPUT, "input")                 \
    X(HOST, "host")                   \
    X(DISPATCH, "dispatch")           \
    X(LAUNCH, "launch")               \
    X(REFILL, "refill")               \
    X(ALLOCATION, "allocation")       \
    X(MODULE_LOAD, "module_load")     \
    X(STAGING, "staging")             \
    X(STREAM_WAIT, "stream_wait")     \
    X(QUEUED, "queued")               \
    X(REQUESTS, "requests")           \
    X(UNKNOWN, "unknown")             \
    X(HOST_FUNCTION, "host_function") \
    X(SLOW_CALL, "slow_call")         \
    X(PREFETCH, "prefetch")

/* Every nanosecond of a device's span has one use: three kinds of busy time, then the causes of idle time. */
#define IDLE_ENUMERATOR(name, key) IDLE_##name,
enum time_category {
    BUSY_COMPUTE,
    BUSY_COMMUNICATION,
    BUSY_COPY,
    IDLE_CAUSES(IDLE_ENUMERATOR) TIME_CATEGORY_COUNT,
    FIRST_IDLE = BUSY_COPY + 1
};

/* In the order of a training step. */
enum phase {
    PHASE_INPUT,
    PHASE_UPLOAD,
    PHASE_COMPUTE, /* where forward and backward cannot be told apart */
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_COMMUNICATION,
    PHASE_OPTIMIZER,
    PHASE_SAMPLING,
    PHASE_SYNC,
    PHASE_COUNT,
};

/* Some stretch of time on one timeline, split in two ways. The host's timeline has only `busy_ns` and `launches`. */
struct time_breakdown {
    int64_t category_ns[TIME_CATEGORY_COUNT];
    int64_t busy_ns[PHASE_COUNT], idle_ns[PHASE_COUNT];
    int64_t launches; /* ops on a device, and launch calls on the host */
};

struct step_summary {
    int64_t start_ns, duration_ns, busy_ns;
    uint32_t index, launches;
    uint32_t roles; /* see struct step */
    uint8_t kind;   /* enum step_kind */
    bool warm_up;
};

/* The steps of one kind that are, or are not, warm-up. */
struct step_group {
    enum step_kind kind;
    bool warm_up;
    int64_t count, total_ns, min_ns, p50_ns, p95_ns, p99_ns, max_ns;
    double drift;                       /* the median of the last third over that of the first, less 1; or NAN */
    double tokens_per_second;           /* or NAN */
    struct time_breakdown device, host; /* of the mean step */
};

struct slow_step {
    struct step_summary step;
    int64_t median_ns, median_launches; /* of its group */
    enum time_category
        category;            /* what it had most in excess of the median; TIME_CATEGORY_COUNT with no device times */
    enum phase phase;        /* likewise */
    int64_t excess_ns;       /* of that use, or else of that phase */
    const struct site *site; /* where its longest idle time of that cause ended, or NULL */
};

enum { MIX_CELLS = 128 };

/* A sketch of how often each kernel ran. The angle between two says how alike the work is. */
struct kernel_mix {
    int64_t cells[MIX_CELLS];
};

/* One device of one process, or just its host if there are no device times. */
struct device_timeline {
    const struct process_summary *process;
    int64_t device;                      /* UNKNOWN for the host */
    struct time_breakdown whole, steady; /* the span, and the steps in it that are not warm-up */
    enum step_source source;
    int64_t block_repeats; /* see struct steps */
    int64_t start_up_ns;   /* from the first call to the first step, or UNKNOWN */
    struct kernel_mix mix;
    ARRAY(struct step_summary) steps;
    ARRAY(struct step_group) groups;
    ARRAY(struct slow_step) slow_steps;
};

/* The idle time of one cause at one site, over all devices. */
struct idle_site {
    enum time_category cause;
    const struct site *site;
    int64_t gaps, total_ns, steady_ns;
};

struct timing_summary {
    ARRAY(struct device_timeline) timelines;
    ARRAY(struct idle_site) idle_sites;
    struct histogram queue_depths; /* at each submission, how many before it had not started */
};

const char *time_category_name(enum time_category category);
const char *phase_name(enum phase phase);
const char *step_kind_name(enum step_kind kind);

/* The sum of the uses from one up to, but not including, another. */
int64_t breakdown_sum(const struct time_breakdown *breakdown, enum time_category from, enum time_category to);

void breakdown_add(struct time_breakdown *into, const struct time_breakdown *from);

/* The mean step that a group's usage describes. Unlike total_ns, that leaves out a step that the trace cuts short. */
static inline int64_t step_group_mean_ns(const struct step_group *group) {
    return breakdown_sum(&group->device, 0, TIME_CATEGORY_COUNT) ?: group->total_ns / MAX(group->count, 1);
}

/* The steady steps' time as their mean steps share it out. Take shares of a step from this rather than from `steady`,
 * which counts a recording's first step though that may lack its start, such as the wait for its input. */
struct time_breakdown timeline_usual_breakdown(const struct device_timeline *timeline);

/* Merges the idle sites that are the same, and puts the largest first. */
void timing_summary_sort(struct timing_summary *timing);

void timing_summary_free(struct timing_summary *timing);
