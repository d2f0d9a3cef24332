/* Memory does not go away because a selection looks elsewhere. This follows the blocks that come and go meanwhile, and
 * restates the difference when the selection resumes. It holds one entry for each live block. A zeroed ledger is empty.
 */
#pragma once

#include "base/idmap.h"
#include "model/slice.h"

struct live_allocations {
    struct tracked_blocks {
        ARRAY(struct memory_event) changes; /* since the selection last looked: at most one for an id */
        struct idmap positions;             /* by id: the index + 1 */
        struct idmap reported;              /* the ids that were live when it did */
    } by_id_kind[2];                        /* by address, and by handle */
};

/* Each event goes to one of these, in time order: one that the selection keeps, or one that it leaves out. */
void live_allocations_keep(struct live_allocations *allocations, const struct memory_event *event,
                           struct event_lists *out);
void live_allocations_skip(struct live_allocations *allocations, const struct memory_event *event);

/* Appends what the hidden events came to, frees first, as events at this time with the flag MEMORY_EARLIER. */
void live_allocations_restate(struct live_allocations *allocations, int64_t time_ns, struct event_lists *out);

void live_allocations_free(struct live_allocations *allocations);
