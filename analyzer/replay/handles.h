/* Tracks the stream and event handles that calls name, where the trace has them, to tell exactly which ops a wait is
 * for. Give it calls and ops in the order of submission. A zeroed table is empty. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/idmap.h"
#include "model/events.h"

/* The ops that must end before a stream or an event is done. Only the latest few are kept. */
struct pending_ops {
    uint32_t ops[7], count;
};

struct handles {
    struct idmap streams, events; /* from a handle to an index into `pending`, + 1 */
    ARRAY(struct pending_ops) pending;
};

/* Makes the op, or the blocker, the last of the call's stream. */
void handles_launch(struct handles *handles, const struct call *call, uint32_t op);
void handles_record(struct handles *handles, const struct call *call);

/* Returns false if the trace does not say what the stream was to wait for. */
bool handles_wait(struct handles *handles, const struct call *call);

/* The pending ops of a sync's event, or else of a call's stream; NULL if unknown. Valid until the table changes. */
const struct pending_ops *handles_pending_ops(const struct handles *handles, const struct call *call);

void handles_free(struct handles *handles);
