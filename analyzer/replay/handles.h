/* Follows the streams and events that calls name, where the trace has their identities, to tell exactly which ops a
 * wait is for. Give it calls and ops in the order of submission. A zeroed table is empty. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/idmap.h"
#include "model/events.h"

/* The ops that must end before a stream is past some point. Beyond a few, the oldest are forgotten. */
struct pending_ops {
    uint32_t ops[7], count;
};

struct handles {
    struct idmap streams, events; /* to a frontier + 1 */
    ARRAY(struct pending_ops) pending;
};

/* The op, or the hold, is now the last of the call's stream. */
void handles_launch(struct handles *handles, const struct call *call, uint32_t op);
void handles_record(struct handles *handles, const struct call *call);

/* Returns false if the trace does not say what the stream was to wait for. */
bool handles_wait(struct handles *handles, const struct call *call);

/* Of the event that a sync names, or else of a call's stream. NULL if unknown; good until the table next changes. */
const struct pending_ops *handles_pending_ops(const struct handles *handles, const struct call *call);

void handles_free(struct handles *handles);
