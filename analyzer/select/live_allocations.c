#include "select/live_allocations.h"

#include "base/numbers.h"

static struct hidden_blocks *book_of(struct live_allocations *allocations, const struct memory_event *event) {
    return &allocations->books[event->kind == MEMORY_PHYSICAL];
}

void live_allocations_show(struct live_allocations *allocations, const struct memory_event *event,
                           struct event_lists *out) {
    if (event->action == MEMORY_ALLOCATE)
        *idmap_slot(&book_of(allocations, event)->shown, event->id) = 1;
    else if (event->action == MEMORY_FREE)
        idmap_take(&book_of(allocations, event)->shown, event->id);
    array_push(&out->memory, *event);
}

void live_allocations_hide(struct live_allocations *allocations, const struct memory_event *event) {
    struct hidden_blocks *step_log = book_of(allocations, event);
    if (event->action == MEMORY_FAIL)
        return;
    uint32_t position = idmap_take(&step_log->positions, event->id);
    if (position) {
        struct memory_event *change = &step_log->changes.items[position - 1];
        *change = step_log->changes.items[--step_log->changes.count];
        if (position <= step_log->changes.count)
            *idmap_slot(&step_log->positions, change->id) = position;
    }
    if (event->action == MEMORY_ALLOCATE || idmap_get(&step_log->shown, event->id)) {
        array_push(&step_log->changes, *event);
        *idmap_slot(&step_log->positions, event->id) = (uint32_t)step_log->changes.count;
    }
}

static void restate(struct live_allocations *allocations, struct memory_event event, enum memory_action action,
                    int64_t time_ns, struct event_lists *out) {
    event.time_ns = time_ns;
    event.action = action;
    event.flags |= MEMORY_EARLIER;
    live_allocations_show(allocations, &event, out);
}

void live_allocations_restate(struct live_allocations *allocations, int64_t time_ns, struct event_lists *out) {
    struct hidden_blocks *end = allocations->books + COUNT_OF(allocations->books);
    /* Freeing all before allocating any cannot show a peak that never was. */
    for (struct hidden_blocks *step_log = allocations->books; step_log < end; step_log++) {
        array_each(change, &step_log->changes) {
            if (idmap_get(&step_log->shown, change->id))
                restate(allocations, *change, MEMORY_FREE, time_ns, out);
        }
    }
    for (struct hidden_blocks *step_log = allocations->books; step_log < end; step_log++) {
        array_each(change, &step_log->changes) {
            idmap_take(&step_log->positions, change->id);
            if (change->action == MEMORY_ALLOCATE)
                restate(allocations, *change, MEMORY_ALLOCATE, time_ns, out);
        }
        step_log->changes.count = 0;
    }
}

void live_allocations_free(struct live_allocations *allocations) {
    for (struct hidden_blocks *step_log = allocations->books;
         step_log < allocations->books + COUNT_OF(allocations->books); step_log++) {
        array_free(&step_log->changes);
        idmap_free(&step_log->positions);
        idmap_free(&step_log->shown);
    }
}
