/* The timed kernels, by what their blocks need and by what they compute. Rows are merged over GPUs of one model. */
#pragma once

#include "analysis/kernels/occupancy.h"
#include "knowledge/gpu.h"
#include "model/op_cost.h"

struct block_summary {
    const struct gpu_model *gpu;
    const struct kernel_facts *kernel;
    struct block_needs needs;
    int64_t count, total_ns;
    double blocks;      /* in all their grids */
    int64_t unknown_ns; /* of launches that have no op cost */
};

/* The library calls that have one op cost. Each may launch several kernels, and the time is that of them all. */
struct op_cost_summary {
    const struct gpu_model *gpu;
    const struct kernel_facts *kernel; /* the one that does the arithmetic */
    struct op_cost cost;
    int64_t count, total_ns;
};

struct efficiency_summary {
    ARRAY(struct gpu_model *) gpus;
    ARRAY(struct block_summary) blocks;
    ARRAY(struct op_cost_summary) costs;
    struct strtab gpu_keys, block_keys, op_cost_keys; /* until the lists are sorted, id - 1 is the index */
};

void efficiency_summary_sort(struct efficiency_summary *efficiency);
void efficiency_summary_free(struct efficiency_summary *efficiency);
