/* A device's time is split in two ways: by what the device did or why it was idle, and by phase of the step. */
#pragma once

#include <stdint.h>

/* Every nanosecond of a device's span has exactly one category. The busy ones come first, in order of precedence, and
 * the rest are the causes of idle time. Files and JSON go by the key, so a new row changes no format. BUSY_COPY
 * includes memsets.
 *    enumerator, key, name for people, and for idle time what was happening */
#define TIME_CATEGORIES(X)                                                                                 \
    X(BUSY_COMPUTE, "compute", "compute", NULL)                                                            \
    X(BUSY_COMMUNICATION, "communication", "exposed communication", NULL)                                  \
    X(BUSY_COPY, "copy", "exposed copies", NULL)                                                           \
    X(IDLE_INPUT, "input", "input wait", "the host was getting the next batch")                            \
    X(IDLE_HOST, "host", "host work", "the host did over 1 ms of other work")                              \
    X(IDLE_DISPATCH, "dispatch", "dispatch", "the host was between two launches")                          \
    X(IDLE_LAUNCH, "launch", "launch", "the next launch was under way")                                    \
    X(IDLE_REFILL, "refill", "refill", "a sync had emptied the queue")                                     \
    X(IDLE_ALLOCATION, "allocation", "allocation", "the host was allocating or freeing")                   \
    X(IDLE_MODULE_LOAD, "module_load", "module load", "CUDA was loading kernels")                          \
    X(IDLE_STAGING, "staging", "staging", "CUDA was staging a pageable copy")                              \
    X(IDLE_STREAM_WAIT, "stream_wait", "stream wait", "queued work waited for another stream or a signal") \
    X(IDLE_QUEUED, "queued", "queued", "the usual gap between queued kernels")                             \
    X(IDLE_REQUESTS, "requests", "requests", "there was no request to serve")                              \
    X(IDLE_UNKNOWN, "unknown", "unknown", "records may be missing")                                        \
    X(IDLE_HOST_FUNCTION, "host_function", "host function", "a host function held its stream")             \
    X(IDLE_SLOW_CALL, "slow_call", "slow call", "the host was in a slow CUDA call")                        \
    X(IDLE_PREFETCH, "prefetch", "prefetch", "a prefetch held its stream")                                 \
    X(IDLE_GIL, "gil", "GIL wait", "another thread held the GIL")                                          \
    X(IDLE_GARBAGE, "garbage_collection", "garbage collection", "Python was collecting garbage")           \
    X(IDLE_COMPILATION, "compilation", "compilation", "the host was compiling")

#define TIME_CATEGORY_ENUMERATOR(name, key, words, meaning) name,
enum time_category { TIME_CATEGORIES(TIME_CATEGORY_ENUMERATOR) TIME_CATEGORY_COUNT, FIRST_IDLE = BUSY_COPY + 1 };

/* A set of categories is a uint32_t of these bits. */
#define CATEGORY_BIT(category) (1U << (category))
_Static_assert(TIME_CATEGORY_COUNT <= 32, "a set of categories needs a wider type");

const char *time_category_name(enum time_category category); /* the key */
const char *time_category_in_words(enum time_category category);
const char *time_category_meaning(enum time_category category); /* a clause, or NULL for busy time */

/* The phases are in the order of a training step. */
enum phase {
    PHASE_INPUT,
    PHASE_UPLOAD,
    PHASE_COMPUTE, /* where forward and backward cannot be told apart */
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_COMMUNICATION,
    PHASE_OPTIMIZER,
    PHASE_TOKEN_SAMPLING,
    PHASE_SYNC,
    PHASE_HOST, /* what samples show at a line of Python, other than loading */
    PHASE_COUNT,
};

const char *phase_name(enum phase phase);
const char *phase_in_words(enum phase phase);

/* Some time on one device, split both ways. A breakdown of the host's time has only `busy_ns` and `launches`. */
struct time_breakdown {
    union {
        struct {
            int64_t category_ns[TIME_CATEGORY_COUNT];
            int64_t busy_ns[PHASE_COUNT], idle_ns[PHASE_COUNT];
        };
        int64_t all_ns[TIME_CATEGORY_COUNT + 2 * PHASE_COUNT]; /* the same, for code that treats them all alike */
    };
    int64_t launches; /* ops on a device, and launch calls on the host */
};

void breakdown_add(struct time_breakdown *into, const struct time_breakdown *from);

/* Returns the time in a set of categories. */
int64_t breakdown_sum(const struct time_breakdown *breakdown, uint32_t categories);

#define ALL_CATEGORIES UINT32_MAX
#define BUSY_CATEGORIES (CATEGORY_BIT(FIRST_IDLE) - 1)
#define IDLE_CATEGORIES (~BUSY_CATEGORIES)

/* The idle time that stack samples divide among lines. */
#define SAMPLED_CATEGORIES                                                                                      \
    (CATEGORY_BIT(IDLE_INPUT) | CATEGORY_BIT(IDLE_HOST) | CATEGORY_BIT(IDLE_GIL) | CATEGORY_BIT(IDLE_GARBAGE) | \
     CATEGORY_BIT(IDLE_COMPILATION))

/* Returns NAN if the breakdown has no device time. */
double breakdown_busy_share(const struct time_breakdown *breakdown);
