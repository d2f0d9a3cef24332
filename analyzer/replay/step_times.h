/* Measures a schedule's counted steps. A step ends when its last op or call does, and begins where the one before
 * ended. A window with no steps has one span, which covers all its ops. */
#pragma once

#include "replay/schedule.h"

struct step_span {
    double start_ns, end_ns;
    uint32_t last; /* the instant that ends it, or NO_INDEX */
};

typedef ARRAY(struct step_span) step_span_list;

struct step_times {
    int64_t median_ns, mean_ns; /* UNKNOWN where there is nothing to time */
};

/* The caller frees the list. */
step_span_list schedule_step_spans(const struct schedule *schedule);
struct step_times schedule_step_times(const struct schedule *schedule);

/* Replays the graph with these edits, and measures its steps. */
struct step_times replay_step_times(const struct graph *graph, const struct edits *const *lists, size_t list_count,
                                    enum scenario scenario);

/* Rounds, and stays within what an event's time may be. */
int64_t whole_ns(double ns);
