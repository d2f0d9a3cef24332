/* Each function here defines what it does to one stream, and expands that for every row of EVENT_STREAMS. */
#include "model/slice.h"

#include "base/numbers.h"
#include "base/time_sort.h"

size_t slice_event_count(const struct slice *slice) {
    size_t count = 0;
#define COUNT(name, ...) count += slice->name.count;
    EVENT_STREAMS(COUNT)
    return count;
}

struct interval slice_extent(const struct slice *slice) {
    struct interval extent = {INT64_MAX, 0};
#define EXTEND(name, type, time, start, end)                                                            \
    array_each(event, &slice->name) {                                                                   \
        extent = (struct interval){MIN(extent.start_ns, event->start), MAX(extent.end_ns, event->end)}; \
    }
    EVENT_STREAMS(EXTEND)
    return extent;
}

int64_t slice_last_ns(const struct slice *slice) {
    int64_t last_ns = 0;
#define LAST(name, type, time, ...) last_ns = MAX(last_ns, slice->name.count ? array_last(&slice->name)->time : 0);
    EVENT_STREAMS(LAST)
    return last_ns;
}

struct slice slice_take_until(struct slice *rest, int64_t time_ns) {
    struct slice front = *rest;
#define TAKE(name, type, time, ...)                                                                            \
    if (rest->name.count) {                                                                                    \
        front.name.count = time_count_until(&rest->name.items->time, rest->name.count, sizeof(type), time_ns); \
        rest->name.items += front.name.count;                                                                  \
        rest->name.count -= front.name.count;                                                                  \
    }
    EVENT_STREAMS(TAKE)
    return front;
}

void slice_feed(struct slice whole, size_t events, const struct slice_sink *sink) {
    size_t last = MAX(events, 1) - 1;
    while (slice_event_count(&whole)) {
        int64_t cut_ns = INT64_MAX;
#define CUT(name, type, time, ...) cut_ns = whole.name.count > last ? MIN(cut_ns, whole.name.items[last].time) : cut_ns;
        EVENT_STREAMS(CUT)
        struct slice slice = slice_take_until(&whole, cut_ns);
        sink->take(sink->user_data, &slice);
    }
}

struct slice event_lists_view(const struct event_lists *lists) {
#define VIEW(name, ...) .name = {lists->name.items, lists->name.count},
    return (struct slice){EVENT_STREAMS(VIEW)};
}

void event_lists_append(struct event_lists *lists, const struct event_lists *more) {
#define APPEND(name, ...) array_append(&lists->name, &more->name);
    EVENT_STREAMS(APPEND)
}

void event_lists_sort(struct event_lists *lists) {
#define SORT(name, type, time, ...) array_sort_by_time(&lists->name, time);
    EVENT_STREAMS(SORT)
}

void event_lists_drop(struct event_lists *lists, struct slice front) {
#define DROP(name, ...) array_drop_front(&lists->name, front.name.count);
    EVENT_STREAMS(DROP)
}

void event_lists_free(struct event_lists *lists) {
#define FREE(name, ...) array_free(&lists->name);
    EVENT_STREAMS(FREE)
}
