/* Stands between an importer and a sink, and lets through the events of a selection, as slices that keep all the
 * promises of model/slice.h. So no analysis needs to know of selections, beyond `resumes_ns` in an op. */
#pragma once

#include "model/slice.h"
#include "model/trace.h"
#include "select/live_allocations.h"

/* A selection, in the times of one process. */
struct filter_spec {
    struct interval window; /* calls and ops are cut off at its ends */
    interval_set host;      /* within the window: ranges and memory events must lie in these */
    bool by_launch;         /* and calls must start in them, and ops be submitted in them, however late they ran */
    const char *devices;    /* a number list */
};

bool filter_keeps_call(const struct filter_spec *spec, int64_t start_ns, int64_t end_ns);

/* For one pass. Set the first three fields, and zero the rest. */
struct event_filter {
    const struct trace *trace;
    const struct filter_spec *spec;
    struct slice_sink next;

    /* What it saw */
    int64_t events, device_events;   /* let through */
    int64_t launches_split_from_ops; /* see struct health */
    int64_t cut_short_ns; /* when the first op that outlasts the window was submitted; start it at INT64_MAX */

    struct interval bounds;
    struct event_lists kept; /* waiting to be passed on */
    struct idmap early; /* by correlation of a collective called before the window: 1 + its kernels that ran before */
    struct live_allocations allocations;
    size_t intervals_begun;
    ARRAY(struct filtered_device) devices;
};

struct slice_sink event_filter_sink(struct event_filter *filter);

/* After the last slice: passes on what is left, and frees all but what it saw. */
void event_filter_finish(struct event_filter *filter);
