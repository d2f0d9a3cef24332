/* A trace is read as slices, so that memory stays bounded however long the job ran. A slice has a list for each event
 * stream, and each event is in exactly one slice.
 *
 * Each list is sorted by time, and continues the same list of the slice before. All the lists are cut at one instant.
 * So by the time that an analysis sees an op, it has been given every call that began earlier. Cuts may fall anywhere,
 * and no result may depend on where. */
#pragma once

#include "base/array.h"
#include "model/collective.h"
#include "model/events.h"
#include "model/interval.h"
#include "model/sample.h"
#include "model/stack_sample.h"

/* The one list of event streams. Buffering, sorting, slicing and selecting by time all follow from it. A row gives the
 * name of the stream's list, the type of its events, and three of their int64_t fields: the time by which the list is
 * sorted, the start and the end. Ranges and telemetry are recorded when they end, so they are sorted by their ends.
 */
/* clang-format off */
#define EVENT_STREAMS(X)                                                   \
    X(calls,         struct call,             start_ns, start_ns, end_ns)  \
    X(ops,           struct op,               start_ns, start_ns, end_ns)  \
    X(memory,        struct memory_event,     time_ns,  time_ns,  time_ns) \
    X(ranges,        struct range,            end_ns,   start_ns, end_ns)  \
    X(telemetry,     struct telemetry_sample, end_ns,   start_ns, end_ns)  \
    X(collectives,   struct collective,       start_ns, start_ns, end_ns)  \
    X(stack_samples, struct stack_sample,     start_ns, start_ns, end_ns)

#define STREAM_VIEW(name, type, ...) struct { const type *items; size_t count; } name;
#define STREAM_ARRAY(name, type, ...) ARRAY(type) name;
/* clang-format on */

/* A slice borrows its lists. A sink must copy any event that it wants to keep after it returns. */
struct slice {
    EVENT_STREAMS(STREAM_VIEW)
};

struct slice_sink {
    void (*take)(void *user_data, const struct slice *slice);
    void *user_data;

    /* These say what the sink needs. An importer may leave the rest out to save time, or give it all the same. */
    const struct interval *only; /* if set, only the events that began, were submitted or ran in this time */
    bool host_only;              /* only ranges, and calls without their correlations */
};

size_t slice_event_count(const struct slice *slice);

/* From the earliest start to the latest end. The start is past the end if there are no events. O(events). */
struct interval slice_extent(const struct slice *slice);

/* The latest of the times by which the lists are sorted, or 0. */
int64_t slice_last_ns(const struct slice *slice);

/* Removes the events up to and including a time from the front of `rest`, and returns them. */
struct slice slice_take_until(struct slice *rest, int64_t time_ns);

/* Feeds sorted events to the sink, in slices of about `events` events a list. */
void slice_feed(struct slice whole, size_t events, const struct slice_sink *sink);

/* The same lists as a slice has, but owned and growable. A zeroed one is empty. */
struct event_lists {
    EVENT_STREAMS(STREAM_ARRAY)
};

/* The slice is valid until the lists change. */
struct slice event_lists_view(const struct event_lists *lists);

void event_lists_append(struct event_lists *lists, const struct event_lists *more);

/* Events with the same time keep their order. */
void event_lists_sort(struct event_lists *lists);

/* Removes as many events from the front of each list as the slice has in it. */
void event_lists_drop(struct event_lists *lists, struct slice front);

void event_lists_free(struct event_lists *lists);
