/* When every call and op of a window starts and ends: as it was measured, or as it is replayed after some edits. */
#pragma once

#include "replay/edits.h"
#include "replay/graph.h"

enum scenario { SCENARIO_BEST, SCENARIO_LIKELY, SCENARIO_WORST };

/* Each call and each op has two instants, its start and then its end. Calls come first, and last come the blockers,
 * which have only an end. */
struct instant {
    double ns;      /* since the graph's origin */
    uint32_t cause; /* the instant that it waited for last, or NO_INDEX */
};

struct schedule {
    const struct graph *graph;
    struct instant *instants;
};

static inline uint32_t call_start(uint32_t call) {
    return 2 * call;
}

static inline uint32_t op_start(const struct graph *graph, uint32_t op) {
    return 2 * ((uint32_t)graph->window->events.calls.count + op);
}

static inline uint32_t blocker_end(const struct graph *graph, uint32_t blocker) {
    return op_start(graph, (uint32_t)graph->window->events.ops.count) + blocker;
}

/* Both are O(events). The lists of edits apply in order. */
struct schedule schedule_measured(const struct graph *graph);
struct schedule schedule_replay(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                                enum scenario scenario);

void schedule_free(struct schedule *schedule);
