#include "select/live_allocations.h"

#include "base/numbers.h"

static struct ledger_book *book_of(struct ledger *ledger, const struct memory_event *event) {
    return &ledger->books[event->kind == MEMORY_PHYSICAL];
}

void ledger_show(struct ledger *ledger, const struct memory_event *event, memory_events *out) {
    if (event->action == MEMORY_ALLOCATE)
        *idmap_slot(&book_of(ledger, event)->shown, event->id) = 1;
    else if (event->action == MEMORY_FREE)
        idmap_take(&book_of(ledger, event)->shown, event->id);
    array_push(out, *event);
}

void ledger_hide(struct ledger *ledger, const struct memory_event *event) {
    struct ledger_book *book = book_of(ledger, event);
    if (event->action == MEMORY_FAIL)
        return;
    uint32_t position = idmap_take(&book->positions, event->id);
    if (position) {
        struct memory_event *change = &book->changes.items[position - 1];
        *change = book->changes.items[--book->changes.count];
        if (position <= book->changes.count)
            *idmap_slot(&book->positions, change->id) = position;
    }
    if (event->action == MEMORY_ALLOCATE || idmap_get(&book->shown, event->id)) {
        array_push(&book->changes, *event);
        *idmap_slot(&book->positions, event->id) = (uint32_t)book->changes.count;
    }
}

static void restate(struct ledger *ledger, struct memory_event event, enum memory_action action, int64_t time_ns,
                    memory_events *out) {
    event.time_ns = time_ns;
    event.action = action;
    event.flags |= MEMORY_EARLIER;
    ledger_show(ledger, &event, out);
}

void ledger_restate(struct ledger *ledger, int64_t time_ns, memory_events *out) {
    struct ledger_book *end = ledger->books + COUNT_OF(ledger->books);
    /* Freeing all before allocating any cannot show a peak that never was. */
    for (struct ledger_book *book = ledger->books; book < end; book++) {
        array_each(change, &book->changes) {
            if (idmap_get(&book->shown, change->id))
                restate(ledger, *change, MEMORY_FREE, time_ns, out);
        }
    }
    for (struct ledger_book *book = ledger->books; book < end; book++) {
        array_each(change, &book->changes) {
            idmap_take(&book->positions, change->id);
            if (change->action == MEMORY_ALLOCATE)
                restate(ledger, *change, MEMORY_ALLOCATE, time_ns, out);
        }
        book->changes.count = 0;
    }
}

void ledger_free(struct ledger *ledger) {
    for (struct ledger_book *book = ledger->books; book < ledger->books + COUNT_OF(ledger->books); book++) {
        array_free(&book->changes);
        idmap_free(&book->positions);
        idmap_free(&book->shown);
    }
}
