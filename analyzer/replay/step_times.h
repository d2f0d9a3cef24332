/* How long a schedule's counted steps take, measured as analysis/time/device_time.h does. A step ends when its last op
 * or call does, and begins where the one before ended, less any time between them. With no steps, this is the span of
 * the ops. */
#pragma once

#include "replay/schedule.h"

struct step_span {
    double start_ns, end_ns;
    uint32_t last; /* the instant that ends it, or NO_INDEX */
    double share;  /* its weight in the mean step; those of a list sum to 1 */
};

typedef ARRAY(struct step_span) step_span_list;

struct step_times {
    int64_t median_ns, mean_ns; /* UNKNOWN where there is nothing to time */
};

/* The caller frees the list. */
step_span_list schedule_step_spans(const struct schedule *schedule);
struct step_times schedule_step_times(const struct schedule *schedule);

/* Replays the graph with these edits. */
struct step_times replay_step_times(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                                    enum scenario scenario);
