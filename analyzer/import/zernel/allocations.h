/* The allocations that are live, so that the model gets each one once, and frees only of those. A zeroed set is
 * empty. Events must come in time order. */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "model/slice.h"

/* Not an action of the model's: a segment is missing here, and the next one restates what is live. */
enum { MEMORY_GAP = UINT8_MAX };

typedef ARRAY(struct memory_event) memory_list;

struct allocations {
    memory_list live;
    struct idmap positions; /* by id: the index + 1 */
};

/* Appends to `out` what the event amounts to: itself, nothing, or at a gap a free of everything. */
void allocations_apply(struct allocations *allocations, const struct memory_event *event, struct event_lists *out);

void allocations_free(struct allocations *allocations);
