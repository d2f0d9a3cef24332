/* What a library was asked to compute, where the trace says: the arithmetic, and the least memory traffic that can do
 * it. The kernels of one such call all name the same computation. Ids are dense, and 0 is none. */
#pragma once

#include <stdbool.h>

#include "base/strtab.h"

enum op_cost_kind { OP_COST_MATMUL, OP_COST_CONVOLUTION, OP_COST_ATTENTION };

/* The type of a tensor's elements. Zeroed, it is unknown. */
struct element_type {
    const char *name; /* static, and as reports spell a precision: "bf16" */
    int bits;
};

struct op_cost {
    enum op_cost_kind kind;
    const char *shape;    /* for people; the table keeps a copy */
    const char *type;     /* the name of the inputs' element */
    int64_t flops;        /* a multiply-add is two */
    int64_t masked_flops; /* of those, what a causal mask lets a kernel skip */
    int64_t bytes;        /* each input read once and each output written once; or UNKNOWN */
};

/* Zeroed, it is empty. Not thread-safe. */
struct op_costs {
    ARRAY(struct op_cost) list; /* by id - 1 */
    struct strtab keys;
    struct arena arena;
};

/* Sizes come from a file, so they are multiplied as reals. These hold every integer that an int64_t does. */
struct op_work {
    long double flops, masked_flops, bytes; /* no bytes means unknown */
};

/* Interns. Gives 0 for one that is empty or impossibly large. */
uint32_t op_costs_add(struct op_costs *table, enum op_cost_kind kind, const char *shape, struct element_type input,
                      struct op_work work);

/* `batch` times, an m by k matrix and a k by n one. A shared one serves the whole batch. */
struct matmul {
    long double batch, m, n, k;
    struct element_type a, b, c;
    bool shared_a, shared_b;
};

uint32_t op_costs_add_matmul(struct op_costs *table, struct matmul matmul);

static inline const struct op_cost *op_costs_get(const struct op_costs *table, uint32_t id) {
    return &table->list.items[id - 1];
}

const char *op_cost_kind_name(enum op_cost_kind kind);

void op_costs_free(struct op_costs *table);
