/* Why a device was idle. A gap is explained by the op that ends it, that op's call, and what else the host did
 * meanwhile. So calls and ops must be given in one order of time, a call before an op that starts with it. */
#pragma once

#include "analysis/steps/roles.h"
#include "analysis/threads/activity_finder.h"
#include "analysis/time/stream_blockers.h"

enum { RECENT_WAITS = 8, MAX_PENDING = 1 << 14 };

/* The host's recent calls. A zeroed history has seen none. */
struct host_history {
    struct wait {
        int64_t start_ns, end_ns;
        uint32_t stack;
    } waits[RECENT_WAITS];
    size_t wait_count;

    int64_t pending[MAX_PENDING]; /* a ring of the times of the submissions that no device has started yet */
    size_t submitted, started;
    ARRAY(bool) has_run; /* by kernel name */
    uint32_t submitter;  /* the thread that made the last submission */
    bool marks_loader;   /* a range has marked time in a DataLoader */
    struct stream_blockers stream_blockers;
};

/* What the host may be doing instead of launching. All but the last are kinds of CUDA call. */
enum host_delay_kind {
    DELAY_ALLOCATION,
    DELAY_MODULE_LOAD,
    DELAY_STAGING,
    DELAY_SLOW_CALL,
    DELAY_LOADER,
    DELAY_KIND_COUNT
};

/* One device's last op, and what the host has done since that ended. */
struct device_history {
    int64_t end_ns;       /* when all ops so far are over */
    uint32_t stream;      /* of the op that ends then */
    int64_t submitted_ns; /* of that op */
    size_t first_blocker; /* the number of the first stream blocker that may still apply */
    struct host_delay {
        int64_t end_ns, covered_ns; /* the union of such delays since the device's last op ended */
        uint32_t stack;
    } delays[DELAY_KIND_COUNT];
};

/* A blocker with no times of its own is over once work that was submitted after it has run. */
static inline bool blocker_is_over(const struct stream_blocker *blocker, const struct device_history *device) {
    return blocker->run ? blocker->end_ns && blocker->end_ns <= device->end_ns
                        : blocker->queued_ns < device->submitted_ns;
}

/* What the caller knows of a gap's surroundings. */
struct gap_context {
    struct interval awaited; /* when a server had no request, if that is what the op ends; samples may refute it */
    bool uploads_batch;      /* the op uploads what may be a step's input */
    bool suggests_input;     /* it is no round trip either, and its step uploads a whole batch */
    bool others_busy;        /* earlier submissions may be queued on another of the process's devices */
    bool lost;               /* records from this time are known to be missing */
    struct activity_finder *activities;
};

struct gap_part {
    int64_t ns;
    enum time_category cause;
    uint32_t stack;
    uint32_t activity; /* its id, if samples show what the host was doing */
    bool has_line;     /* they have a Python stack */
    bool is_repeat;    /* an earlier activity in the gap has the same cause and site */
};

/* The parts of an idle gap, in order of time as far as that is known. They sum to the gap, and none is empty. */
struct gap {
    struct gap_part *items;
    size_t count, capacity;
    ARRAY(uint32_t) causes_by_site; /* for finding repeats; all zeros between calls */
};

/* Takes each launch, copy, memset and sync. */
void idle_add_call(struct host_history *host, const struct call *call, uint32_t roles);

/* Returns the kind of delay that a call is, or DELAY_KIND_COUNT. Every device must be told of each delay. */
enum host_delay_kind idle_delay_kind(const struct host_history *host, const struct call *call, uint32_t roles);
void idle_add_delay(struct device_history *device, enum host_delay_kind kind, struct interval time, uint32_t stack);

/* Explains the gap before an op that starts on an idle device. Call it before idle_add_op. */
void idle_explain(struct gap *gap, const struct host_history *host, const struct device_history *device,
                  const struct op *op, struct gap_context *gap_context);

/* Takes every op that has times. */
void idle_add_op(struct host_history *host, struct device_history *device, const struct op *op);
