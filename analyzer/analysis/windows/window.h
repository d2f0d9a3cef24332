/* The few stretches of a process that are kept as events, for replay, rules and timelines. They belong to the summary.
 *
 * A window is a stretch of the host's time. It holds the calls that began in it, but for nested ones and quick
 * queries; the ops that were submitted in it or were still to finish when it began; and its ranges and memory events.
 */
#pragma once

#include "analysis/time/timing_summary.h"
#include "knowledge/kernel_trait.h"

#define NO_INDEX UINT32_MAX

enum window_kind {
    WINDOW_TYPICAL, /* steady steps from the middle of the run; with no steps the whole span, or a part of a long one */
    WINDOW_WORST,   /* the longest steady step, and one on each side */
    WINDOW_LAST,    /* the last steps */
    WINDOW_KIND_COUNT,
};

struct op_facts {
    const struct kernel_facts *kernel; /* NULL for a copy or memset */
    const struct site *site;
    int64_t idle_ns;       /* of its device, just before it */
    int64_t input_wait_ns; /* the part of that which was input wait */
    uint32_t roles;        /* see steps/roles.h */
    uint32_t call;         /* the one that submitted it, or NO_INDEX */
    uint32_t calls_before; /* how many had begun when it was submitted, its own among them */
    uint32_t step;         /* in the window's list, or NO_INDEX */
    bool counted;          /* see struct window */
};

struct call_facts {
    const struct site *site;
    uint32_t roles;
    uint32_t op, op_count; /* the first of its ops, or NO_INDEX */
    uint32_t step;
    bool counted;
};

/* A stretch of one device's idle time that has one cause. */
struct idle_stretch {
    struct interval time;
    int64_t submitted_ns, op_start_ns; /* of the op that ends the gap */
    int32_t device;
    enum time_category cause;
    uint32_t stack;          /* while it is being collected */
    const struct site *site; /* once it is in a window */
};

typedef ARRAY(struct idle_stretch) idle_log;

struct window_step {
    struct step step;
    enum step_kind kind; /* the final one, which tells prefill from decode */
    bool counted;
};

/* A zeroed window is empty.
 *
 * Only the counted steps and their events count towards a figure. The first of several steps is not counted: it is
 * there to fill the queue. Nor are steps of another kind than the main one. With no steps, every event is counted. */
struct window {
    struct interval host;
    struct event_lists events; /* their names and stacks are ids in `trace` */
    const struct trace *trace; /* has the process's devices too */
    struct call_facts *calls;  /* one for each of events.calls */
    struct op_facts *ops;      /* one for each of events.ops */
    uint32_t *launch_order;    /* the index of each op, in the order of submission */
    idle_log idle;             /* in the order of the ops; only input wait, unless a timeline is wanted */
    ARRAY(struct window_step) steps;
    struct main_steps counted;          /* the kind and the number of the counted steps */
    bool has_first_step, has_last_step; /* of the recording */
    bool partial;                       /* it has no steps, and is only a part of the span */
    bool lacks_events;                  /* records were lost, or a selection left some out */
};

/* One process's windows. Once a run has kept as many events as it may, those of further processes are empty. */
struct kept_windows {
    struct window windows[WINDOW_KIND_COUNT];
    struct trace trace;      /* only the strings and stacks that the windows use */
    int64_t early_launch_ns; /* the time of a launch call before any queue was full */
};

/* Works out how calls, ops and steps belong together, once its events and steps are in place. */
void window_link(struct window *window);

/* How many of its calls began at or before this time. */
uint32_t window_calls_begun_by(const struct window *window, int64_t time_ns);

/* Turns a count over the counted events into one for a step. With no steps it stays as it is. */
static inline int64_t window_per_step(const struct window *window, int64_t total) {
    return total / MAX(window->counted.count, 1);
}

/* The bytes that side streams uploaded for steps that the host had launched and the GPU not yet run; 0 if the host was
 * not a whole step ahead. */
int64_t window_prefetched_bytes(const struct window *window);

void kept_windows_free(struct kept_windows *kept);
