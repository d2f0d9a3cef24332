#include "model/op_cost.h"

#include <stdio.h>

#include "base/numbers.h"
#include "model/events.h"

uint32_t op_costs_add(struct op_costs *table, enum op_cost_kind kind, const char *shape, struct element_type input,
                      struct op_work work) {
    if (!(work.flops >= 1 && work.flops <= EVENT_VALUE_MAX && work.bytes <= EVENT_VALUE_MAX))
        return 0;
    struct op_cost cost = {
        .kind = kind,
        .type = input.name,
        .flops = (int64_t)work.flops,
        .masked_flops = (int64_t)work.masked_flops,
        .bytes = work.bytes >= 1 ? (int64_t)work.bytes : UNKNOWN,
    };
    char key[512];
    snprintf(key, sizeof key, "%d %s %ld %ld %s", kind, input.name ?: "", cost.flops, cost.bytes, shape);
    uint32_t id = strtab_id(&table->keys, key);
    if (id > table->list.count) {
        cost.shape = arena_strdup(&table->arena, shape);
        array_push(&table->list, cost);
    }
    return id;
}

uint32_t op_costs_add_matmul(struct op_costs *table, struct matmul matmul) {
    long double batch = matmul.batch, m = matmul.m, n = matmul.n, k = matmul.k;
    long double bits = (matmul.shared_a ? 1 : batch) * m * k * matmul.a.bits +
                       (matmul.shared_b ? 1 : batch) * k * n * matmul.b.bits + batch * m * n * matmul.c.bits;
    bool is_typed = matmul.a.bits && matmul.b.bits && matmul.c.bits;
    char shape[128];
    int length = batch > 1 ? snprintf(shape, sizeof shape, "%.0Lf*", batch) : 0;
    snprintf(shape + length, sizeof shape - (size_t)length, "%.0Lfx%.0Lfx%.0Lf", m, n, k);
    /* With inputs of two widths, the arithmetic is done in the wider. */
    uint32_t id = op_costs_add(table, OP_COST_MATMUL, shape, matmul.a.bits >= matmul.b.bits ? matmul.a : matmul.b,
                               (struct op_work){.flops = 2 * batch * m * n * k, .bytes = is_typed ? bits / 8 : 0});
    if (id)
        table->list.items[id - 1].is_batched = batch > 1;
    return id;
}

const char *op_cost_kind_name(enum op_cost_kind kind) {
    static const char *const names[] = {"matmul", "convolution", "attention"};
    return names[kind];
}

void op_costs_free(struct op_costs *table) {
    array_free(&table->list);
    strtab_free(&table->keys);
    arena_free(&table->arena);
}
