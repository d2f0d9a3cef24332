#include "select/live_allocations.h"

#include "base/numbers.h"

static struct tracked_blocks *blocks_of(struct live_allocations *allocations, const struct memory_event *event) {
    return &allocations->by_id_kind[event->kind == MEMORY_PHYSICAL];
}

void live_allocations_keep(struct live_allocations *allocations, const struct memory_event *event,
                           struct event_lists *out) {
    if (event->action == MEMORY_ALLOCATE)
        *idmap_slot(&blocks_of(allocations, event)->reported, event->id) = 1;
    else if (event->action == MEMORY_FREE)
        idmap_take(&blocks_of(allocations, event)->reported, event->id);
    array_push(&out->memory, *event);
}

void live_allocations_skip(struct live_allocations *allocations, const struct memory_event *event) {
    struct tracked_blocks *blocks = blocks_of(allocations, event);
    if (event->action == MEMORY_FAIL)
        return;
    uint32_t position = idmap_take(&blocks->positions, event->id);
    if (position) {
        struct memory_event *change = &blocks->changes.items[position - 1];
        *change = blocks->changes.items[--blocks->changes.count];
        if (position <= blocks->changes.count)
            *idmap_slot(&blocks->positions, change->id) = position;
    }
    if (event->action == MEMORY_ALLOCATE || idmap_get(&blocks->reported, event->id)) {
        array_push(&blocks->changes, *event);
        *idmap_slot(&blocks->positions, event->id) = (uint32_t)blocks->changes.count;
    }
}

static void restate(struct live_allocations *allocations, struct memory_event event, enum memory_action action,
                    int64_t time_ns, struct event_lists *out) {
    event.time_ns = time_ns;
    event.action = action;
    event.flags |= MEMORY_EARLIER;
    live_allocations_keep(allocations, &event, out);
}

void live_allocations_restate(struct live_allocations *allocations, int64_t time_ns, struct event_lists *out) {
    struct tracked_blocks *end = allocations->by_id_kind + COUNT_OF(allocations->by_id_kind);
    /* Frees go before allocations, so that they cannot show a false peak. */
    for (struct tracked_blocks *blocks = allocations->by_id_kind; blocks < end; blocks++) {
        array_each(change, &blocks->changes) {
            if (idmap_get(&blocks->reported, change->id))
                restate(allocations, *change, MEMORY_FREE, time_ns, out);
        }
    }
    for (struct tracked_blocks *blocks = allocations->by_id_kind; blocks < end; blocks++) {
        array_each(change, &blocks->changes) {
            idmap_take(&blocks->positions, change->id);
            if (change->action == MEMORY_ALLOCATE)
                restate(allocations, *change, MEMORY_ALLOCATE, time_ns, out);
        }
        blocks->changes.count = 0;
    }
}

void live_allocations_free(struct live_allocations *allocations) {
    for (size_t i = 0; i < COUNT_OF(allocations->by_id_kind); i++) {
        struct tracked_blocks *blocks = &allocations->by_id_kind[i];
        array_free(&blocks->changes);
        idmap_free(&blocks->positions);
        idmap_free(&blocks->reported);
    }
}
