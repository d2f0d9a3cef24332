/* What a call or an op does for its step, as a set of bits, told from its kind, its kernel's name and its stacks.
 * Each name and frame is read once, so asking is cheap enough for folding. A zeroed table is empty. */
#pragma once

#include "knowledge/role.h"
#include "model/trace.h"

enum { SCALAR_BYTES = 32, BATCH_BYTES = 64 * 1024 };

struct roles {
    ARRAY(uint32_t) of_name, of_frame;
};

uint32_t roles_of_call(struct roles *roles, const struct trace *trace, const struct call *call);
uint32_t roles_of_op(struct roles *roles, const struct trace *trace, const struct op *op);

void roles_free(struct roles *roles);
