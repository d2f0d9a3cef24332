/* Gives the roles of a call or an op, from its kind, its kernel's name and its stacks. It caches the roles of each name
 * and frame, so it is cheap enough to call for every event. A zeroed cache is empty. */
#pragma once

#include "knowledge/kernel_trait.h"
#include "knowledge/role.h"
#include "model/trace.h"

enum { SCALAR_BYTES = 32, BATCH_BYTES = 64 * 1024 };

struct roles {
    ARRAY(uint32_t) of_name, of_frame;
};

static inline uint32_t roles_of_kernel(struct roles *roles, const struct trace *trace, uint32_t name) {
    uint32_t *known = array_at(&roles->of_name, name);
    if (!*known)
        *known = ROLE_KERNEL | kernel_roles(trace_text(trace, name));
    return *known;
}

uint32_t roles_of_stack(struct roles *roles, const struct trace *trace, uint32_t frame);
uint32_t roles_of_call(struct roles *roles, const struct trace *trace, const struct call *call);
uint32_t roles_of_op(struct roles *roles, const struct trace *trace, const struct op *op);

void roles_free(struct roles *roles);
