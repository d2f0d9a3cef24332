/* Why a device was idle. A gap is explained by the op that ends it, that op's call, and what else the host did
 * meanwhile. So calls and ops must be given in one order of time, a call before an op that starts with it. */
#pragma once

#include "analysis/steps/roles.h"
#include "analysis/time/stream_holds.h"

enum { RECENT_WAITS = 8, MAX_PENDING = 1 << 14 };

/* What is remembered of the host's calls. Zeroed, it has seen none. */
struct host_history {
    struct wait {
        int64_t start_ns, end_ns;
        uint32_t stack;
    } waits[RECENT_WAITS];
    size_t wait_count;

    int64_t pending[MAX_PENDING]; /* a ring: when each submission was made that no device has got to yet */
    size_t submitted, started;
    ARRAY(bool) has_run; /* by kernel name */
    uint32_t submitter;  /* the thread that made the last submission */
    struct stream_holds stream_holds;
};

/* Kinds of call that keep the host from launching. */
enum { DELAY_ALLOCATION, DELAY_MODULE_LOAD, DELAY_STAGING, DELAY_SLOW_CALL, DELAY_KIND_COUNT };

/* What is remembered for one device. */
struct device_history {
    int64_t end_ns;       /* when the ops so far are over */
    uint32_t stream;      /* of the op that ends then */
    int64_t submitted_ns; /* likewise */
    size_t stream_hold;   /* the number of the first that may still hold it up */
    struct host_delay {
        int64_t end_ns, covered_ns; /* the union of such calls since the device's reach */
        uint32_t stack;
    } holds[DELAY_KIND_COUNT];
};

/* What the caller knows of a gap's surroundings. */
struct gap_context {
    struct interval awaited; /* when a server had no request, if that is what the op ends */
    bool awaits_batch;       /* the op uploads a step's input */
    bool others_busy;        /* another of the process's devices may be what holds earlier submissions */
    bool lost;               /* records from this time are known to be missing */
};

/* In order of time, as far as that is known. The parts sum to the gap, and none is empty. The last takes
 * what there is no room for. */
struct gap {
    struct gap_part {
        int64_t ns;
        enum time_category cause;
        uint32_t stack;
    } items[24];
    size_t count;
};

/* For each launch, copy, memset and sync. The stream holds take every call. */
void idle_add_call(struct host_history *host, const struct call *call, uint32_t roles);

/* The kind of hold that a call is, or DELAY_KIND_COUNT. Each device must be told of those. */
int idle_delay_kind(const struct host_history *host, const struct call *call, uint32_t roles);
void idle_add_delay(struct device_history *device, int kind, const struct call *call);

/* For an op that starts after the device's reach, before idle_add_op. */
void idle_explain(struct gap *gap, const struct host_history *host, const struct device_history *device,
                  const struct op *op, const struct gap_context *gap_context);

/* For every op that has times. */
void idle_add_op(struct host_history *host, struct device_history *device, const struct op *op);
