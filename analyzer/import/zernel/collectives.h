/* Gives the model its collectives: from their own rows, or from the launches of an NCCL that the hooks did not see. */
#pragma once

#include "import/zernel/names.h"

/* Takes a row from names_next_row. As with call_of_row, the join still has to widen the correlation. */
struct collective collective_of_row(const struct trace_collective *row);

/* False unless the call launched one of NCCL's kernels, with no hooked call to NCCL around it. */
static inline bool launch_implies_collective(const struct call *call, const struct names *names) {
    return call->kernel < names->collective_kinds.count && names->collective_kinds.items[call->kernel] &&
           !(call->flags & CALL_IN_NCCL);
}

struct collective collective_of_launch(const struct call *call, const struct names *names);
