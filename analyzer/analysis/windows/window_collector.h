/* Gathers the events of one window from the slices as they pass, up to a limit. What it catches does not depend on
 * where they are cut. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/windows/window.h"

/* Zeroed, it catches nothing. */
struct window_collector {
    struct interval host;
    bool skips_running_ops; /* it was set up as the window began, so it leaves out the ops that had started */
    size_t limit;           /* on each list */
    int64_t overflow_ns;    /* set to INT64_MAX: from when on calls or ops found no room */
    struct event_lists events;
    idle_log idle;
};

/* From the first submission of the slice's ops to their last end. With it, a catch passes over most slices unread. */
struct interval ops_extent(const struct slice *slice);

void window_collector_add(struct window_collector *collector, const struct slice *slice, struct interval ops,
                          const idle_log *idle);

/* Moves the events to a window of the excerpt, and gives them names, stacks and sites that outlast the trace. */
void window_collector_finish(struct window_collector *collector, struct analysis_context *context,
                             struct kept_windows *kept, struct window *window);

void window_collector_free(struct window_collector *collector);
