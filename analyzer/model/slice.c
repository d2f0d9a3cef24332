#include "model/slice.h"

#include "base/numbers.h"

/* Brings the cut forward to the list's nth event, if it has that many. */
#define LIMIT_CUT(cut_ns, list, time, n) ((cut_ns) = (list).count > (n) ? MIN(cut_ns, (list).items[n].time) : (cut_ns))

/* Moves the events up to and including the cut from the head of one list to another, empty one. */
#define MOVE_HEAD(to, from, time, cut_ns)                                                                           \
    for ((to).items = (from).items; (from).count && (from).items->time <= (cut_ns); (from).items++, (from).count--) \
    (to).count++

void slice_feed(struct slice whole, size_t events, const struct slice_sink *sink) {
    size_t last = MAX(events, 1) - 1;
    while (whole.calls.count || whole.ops.count || whole.memory.count || whole.ranges.count || whole.samples.count ||
           whole.collectives.count) {
        int64_t cut_ns = INT64_MAX;
        LIMIT_CUT(cut_ns, whole.calls, start_ns, last);
        LIMIT_CUT(cut_ns, whole.ops, start_ns, last);
        LIMIT_CUT(cut_ns, whole.memory, time_ns, last);
        LIMIT_CUT(cut_ns, whole.ranges, end_ns, last);
        LIMIT_CUT(cut_ns, whole.samples, end_ns, last);
        LIMIT_CUT(cut_ns, whole.collectives, start_ns, last);

        struct slice slice = {0};
        MOVE_HEAD(slice.calls, whole.calls, start_ns, cut_ns);
        MOVE_HEAD(slice.ops, whole.ops, start_ns, cut_ns);
        MOVE_HEAD(slice.memory, whole.memory, time_ns, cut_ns);
        MOVE_HEAD(slice.ranges, whole.ranges, end_ns, cut_ns);
        MOVE_HEAD(slice.samples, whole.samples, end_ns, cut_ns);
        MOVE_HEAD(slice.collectives, whole.collectives, start_ns, cut_ns);
        sink->take(sink->user_data, &slice);
    }
}
