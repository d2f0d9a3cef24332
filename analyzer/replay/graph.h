/* The dependencies among one window's calls and ops, and the constant delays between them. docs/replay.md gives the
 * model. An event depends only on events that were submitted before it, so one pass in that order replays the graph. */
#pragma once

#include "analysis/windows/window.h"

/* A range of indices into `graph.awaited`. */
struct waits {
    uint32_t first, count;
};

enum blocking {
    BLOCKS_NOT,
    BLOCKS_ON_OTHERS, /* a sync or a free: it returns after the ops in `waits` */
    BLOCKS_ON_OWN,    /* a blocking copy or launch: it returns after its own op */
};

struct call_node {
    uint32_t previous;      /* on its thread, or NO_INDEX */
    uint32_t predecessor;   /* `previous`, or the call of another thread that this one waited for; or NO_INDEX */
    int64_t gap_ns;         /* since the predecessor returned */
    int64_t batch_ready_ns; /* if set, it cannot start earlier after the origin; that wait is not in `gap_ns` */
    int64_t own_ns;         /* in the call, but not waiting for the device; a staged copy's may be negative */
    uint32_t frees_slot;    /* the op that must end before it fits in a full launch queue, or NO_INDEX */
    struct waits waits;
    enum blocking blocking;
    uint32_t blocker; /* the stream blocker that it queued, or NO_INDEX */
};

enum start_rule {
    START_AFTER_RETURN, /* `delay_ns` after its call returns */
    START_IN_CALL,      /* `delay_ns` after the last call before it began */
    START_BLOCKING,     /* `delay_ns` after its call has begun and all that it waits for is done */
};

struct op_node {
    uint32_t previous; /* on its stream, or NO_INDEX */
    struct waits waits;
    enum start_rule start_rule;
    int64_t delay_ns;
    int64_t gap_ns; /* after the ops that it waits for; negative where it overlapped the one before */
};

/* A stream blocker is a host function, a wait for a value or a prefetch. Its stream's later work waits for it as for an
 * op. */
struct blocker_node {
    uint32_t call;
    struct waits waits;
    int64_t ready_ns, end_ns; /* as measured, or inferred from the first event that waited for it */
    bool is_timed, was_awaited;
};

struct graph {
    const struct window *window;
    struct call_node *calls; /* one for each of the window's */
    struct op_node *ops;
    ARRAY(struct blocker_node) blockers;
    ARRAY(uint32_t) awaited; /* indices of ops; a blocker has its index plus the number of ops */
    int64_t origin_ns;       /* when the first event or step began */

    int64_t launch_call_ns; /* the duration of a launch that does not wait */
    int64_t latency_ns;     /* from a launch's return to its kernel's start, on an idle device */
    int64_t queued_gap_ns;  /* between two queued ops */
    int64_t queue_depth;    /* at which launches block; 0 if none did */
    bool launches_block;    /* as under CUDA_LAUNCH_BLOCKING */
};

/* The window outlives the graph. O(n log n). */
void graph_build(struct graph *graph, const struct window *window, int64_t early_launch_ns);
void graph_free(struct graph *graph);

/* The blocker that an entry of `awaited` refers to, or NULL if it refers to an op. */
static inline struct blocker_node *graph_blocker(const struct graph *graph, uint32_t awaited) {
    size_t ops = graph->window->events.ops.count;
    return awaited < ops ? NULL : &graph->blockers.items[awaited - ops];
}

static inline int64_t graph_end_ns(const struct graph *graph, uint32_t awaited) {
    const struct blocker_node *blocker = graph_blocker(graph, awaited);
    return blocker ? blocker->end_ns : graph->window->events.ops.items[awaited].end_ns;
}

/* The parts of graph_build. */
void graph_link_threads(struct graph *graph);
void graph_find_loader_waits(struct graph *graph);
void graph_link_streams(struct graph *graph);
void graph_find_back_pressure(struct graph *graph, int64_t early_launch_ns);

/* The longest that a device takes to start an op that is ready, or a host to notice that one has ended. */
enum { MAX_RESPONSE_NS = 20000 };
