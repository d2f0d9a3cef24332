/* Memory does not go away because a selection looks elsewhere. This follows the blocks that come and go meanwhile, and
 * restates the difference when the selection resumes. It holds one entry for each live block. A zeroed ledger is empty.
 */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "model/events.h"

typedef ARRAY(struct memory_event) memory_events;

struct ledger {
    struct ledger_book {
        memory_events changes;  /* since the selection last looked: at most one for an id */
        struct idmap positions; /* by id: the index + 1 */
        struct idmap shown;     /* the ids that were live when it did */
    } books[2];                 /* by address, and by handle */
};

/* Each event goes to one of these, in time order: one that the selection keeps, or one that it leaves out. */
void ledger_show(struct ledger *ledger, const struct memory_event *event, memory_events *out);
void ledger_hide(struct ledger *ledger, const struct memory_event *event);

/* Appends what the hidden events came to, frees first, as events at this time with the flag MEMORY_EARLIER. */
void ledger_restate(struct ledger *ledger, int64_t time_ns, memory_events *out);

void ledger_free(struct ledger *ledger);
