/* The cost of one call to a library, where the trace gives its shapes: its FLOPs, and the least memory traffic that it
 * needs. All the kernels of that call have the same cost id. Ids are dense, and 0 is none. */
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
    const char *shape;    /* as the report shows it; the table keeps a copy */
    const char *type;     /* the name of the inputs' element type */
    int64_t flops;        /* a multiply-add is two */
    int64_t masked_flops; /* the FLOPs that a causal mask lets a kernel skip */
    int64_t bytes;        /* each input read once and each output written once; or UNKNOWN */
    bool is_batched;      /* it is several matrix products */
};

/* Zeroed, it is empty. Not thread-safe. */
struct op_costs {
    ARRAY(struct op_cost) list; /* by id - 1 */
    struct strtab keys;
    struct arena arena;
};

/* Sizes come from a file and could overflow, so they are multiplied as long doubles, which hold any int64_t. */
struct op_work {
    long double flops, masked_flops, bytes; /* 0 bytes means unknown */
};

/* Returns the same id for the same cost, and 0 for one that is empty or impossibly large. */
uint32_t op_costs_add(struct op_costs *table, enum op_cost_kind kind, const char *shape, struct element_type input,
                      struct op_work work);

/* `batch` products of an m by k matrix A and a k by n matrix B. A shared matrix serves the whole batch. */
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
