/* Makes collectives from their own rows or, where the hooks did not see NCCL, from the launches of its kernels. */
#pragma once

#include "import/zernel/names.h"

/* Takes a row from names_next_row. As with call_of_row, the join still has to widen the correlation. */
struct collective collective_of_row(const struct trace_collective *row);

/* Whether the call launched one of NCCL's kernels from outside any recorded call to NCCL. */
static inline bool launch_implies_collective(const struct call *call, const struct names *names) {
    return call->kernel < names->collective_kinds.count && names->collective_kinds.items[call->kernel] &&
           !(call->flags & CALL_IN_NCCL);
}

struct collective collective_of_launch(const struct call *call, const struct names *names);
