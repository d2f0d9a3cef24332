/* A trace is read as slices, so that memory stays bounded however long the job ran. Each event is in exactly one.
 *
 * Each list is sorted by the time given below, and carries on in order from the same list of the slice before. A cut
 * is one instant for all the lists, so a slice that holds an op has been preceded by, or holds, every call that began
 * before it. Cuts may fall anywhere, and no result may depend on where. */
#pragma once

#include <stddef.h>

#include "model/collective.h"
#include "model/events.h"
#include "model/interval.h"
#include "model/sample.h"

#define VIEW(type)         \
    struct {               \
        const type *items; \
        size_t count;      \
    }

/* The lists belong to the importer, and last only until the sink returns. */
struct slice {
    VIEW(struct call) calls;             /* by start */
    VIEW(struct op) ops;                 /* by start, over all devices */
    VIEW(struct memory_event) memory;    /* by time */
    VIEW(struct range) ranges;           /* by END, which is when a range is known */
    VIEW(struct sample) samples;         /* by END too */
    VIEW(struct collective) collectives; /* by start */
};

struct slice_sink {
    void (*take)(void *user_data, const struct slice *slice);
    void *user_data;

    /* What the sink can do without. An importer may leave that out to save time, or give it all the same. */
    const struct interval *only; /* if set: calls, ranges and ops that were not begun, submitted or running then */
    bool host_only;              /* ops, memory events, samples and the calls' correlations */
};

/* For importers that hold a whole trace, sorted: feeds it to the sink in slices of about `events` events a list. */
void slice_feed(struct slice whole, size_t events, const struct slice_sink *sink);
