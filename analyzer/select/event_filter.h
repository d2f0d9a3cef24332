/* Sits between an importer and a sink, and passes on only the selected events, as slices that keep the guarantees of
 * model/slice.h. So an analysis needs to know nothing of selections but an op's `unobserved_until_ns`. */
#pragma once

#include "model/slice.h"
#include "model/trace.h"
#include "select/live_allocations.h"

/* A selection, in the times of one process. */
struct filter_spec {
    struct interval time_bounds; /* calls and ops are cut off at these */
    interval_set host_times;     /* the selected times on the host, which lie within the bounds */
    bool by_launch;              /* for steps and ranges: an op is kept if its call starts in `host_times` */
    const char *devices;         /* a number list */
};

bool filter_keeps_call(const struct filter_spec *spec, int64_t start_ns, int64_t end_ns);

/* A filter serves one pass. Set the first three fields, and zero the rest. */
struct event_filter {
    const struct trace *trace;
    const struct filter_spec *spec;
    struct slice_sink next;

    /* Results */
    int64_t events, device_events;     /* the numbers that were kept */
    int64_t launches_minus_ops;        /* that the selection separated, and that must not count as lost */
    int64_t first_cut_op_submitted_ns; /* of the first op that outlasts the bounds; start it at INT64_MAX */

    struct interval bounds;
    struct event_lists kept; /* waiting to be passed on */
    /* For each collective from before the bounds, by correlation id: the number of its finished kernels, plus one. */
    struct idmap early_collectives;
    struct live_allocations allocations;
    size_t intervals_begun;
    ARRAY(struct filtered_device) devices;
};

struct slice_sink event_filter_sink(struct event_filter *filter);

/* Passes on what is left after the last slice, and frees everything but the results. */
void event_filter_finish(struct event_filter *filter);
