/* Allocations that were made outside the selected time are still live inside it. This tracks the unselected memory
 * events, and restates their net effect when the selection resumes. It holds one entry for each live block. A zeroed
 * one is empty. */
#pragma once

#include "base/idmap.h"
#include "model/slice.h"

struct live_allocations {
    struct tracked_blocks {
        ARRAY(struct memory_event) changes; /* the skipped events since the last restatement: at most one for an id */
        struct idmap positions;             /* by id: the index + 1 */
        struct idmap reported;              /* the ids that were live when the last selected interval ended */
    } by_id_kind[2];                        /* by address, and by handle */
};

/* Pass each event, in time order, to the first if it is selected and to the second if not. */
void live_allocations_keep(struct live_allocations *allocations, const struct memory_event *event,
                           struct event_lists *out);
void live_allocations_skip(struct live_allocations *allocations, const struct memory_event *event);

/* Appends the net effect of the skipped events, frees first, as events at this time with the flag MEMORY_EARLIER. */
void live_allocations_restate(struct live_allocations *allocations, int64_t time_ns, struct event_lists *out);

void live_allocations_free(struct live_allocations *allocations);
