#include "import/zernel/allocations.h"

static void release(struct allocations *allocations, struct memory_event event, struct event_lists *out) {
    uint32_t position = idmap_take(&allocations->positions, event.id);
    if (!position)
        return;
    struct memory_event *live = &allocations->live.items[position - 1];
    event.action = MEMORY_FREE;
    event.kind = live->kind;
    event.device = live->device;
    event.bytes = live->bytes;
    array_push(&out->memory, event);

    *live = allocations->live.items[--allocations->live.count];
    if (position <= allocations->live.count)
        *idmap_slot(&allocations->positions, live->id) = position;
}

void allocations_apply(struct allocations *allocations, const struct memory_event *event, struct event_lists *out) {
    if (event->action == MEMORY_GAP) {
        while (allocations->live.count)
            release(allocations,
                    (struct memory_event){.time_ns = event->time_ns, .id = array_last(&allocations->live)->id}, out);
    } else if (event->action == MEMORY_FREE) {
        release(allocations, *event, out);
    } else if (event->action == MEMORY_FAIL) {
        array_push(&out->memory, *event);
    } else if (!idmap_get(&allocations->positions, event->id)) {
        array_push(&allocations->live, *event);
        *idmap_slot(&allocations->positions, event->id) = (uint32_t)allocations->live.count;
        array_push(&out->memory, *event);
    }
}

void allocations_free(struct allocations *allocations) {
    array_free(&allocations->live);
    idmap_free(&allocations->positions);
}
