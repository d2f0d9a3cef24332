/* Tracks the live allocations, so that the model gets each allocation once, and gets no free of an unknown one. A
 * zeroed set is empty. Events must come in time order. */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "model/slice.h"

/* This action marks a missing segment, after which the next one restates what is live. The model never sees it. */
enum { MEMORY_GAP = UINT8_MAX };

typedef ARRAY(struct memory_event) memory_list;

struct allocations {
    memory_list live;
    struct idmap positions; /* by id: the index + 1 */
};

/* Appends the event to `out`, unless it repeats an allocation or frees an unknown one. A gap frees everything. */
void allocations_apply(struct allocations *allocations, const struct memory_event *event, struct event_lists *out);

void allocations_free(struct allocations *allocations);
