/* Figures for some of a window's ops, which the rules on copies and on communication share. */
#pragma once

#include "findings/rule.h"

typedef bool op_filter(const struct op *op, const struct op_facts *facts);

/* Totals over the counted ops on the process's busiest device. */
struct op_set {
    int64_t count, bytes, total_ns;
    int64_t exposed_ns;      /* while no compute kernel ran */
    const struct site *site; /* with the most time */
};

struct op_set op_set_of(const struct rule_context *context, op_filter *belongs);

static inline bool op_crosses_bus(const struct op_facts *facts) {
    return facts->roles & (ROLE_UPLOAD | ROLE_DOWNLOAD);
}

/* Lets the call that made a copy return at once. */
void unblock_copy(const struct rule_context *context, uint32_t op, struct edits *edits);

/* Removes a call, and the sync right after it if there is one. */
void drop_with_sync(const struct rule_context *context, uint32_t call, struct edits *edits);
