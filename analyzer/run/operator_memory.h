/* Device memory by the PyTorch operator that asked for it. It is gathered by a visitor, since few reports want it. */
#pragma once

#include "run/run.h"

struct operator_bytes {
    const char *name; /* of the outermost, since the innermost is nearly always aten::empty */
    int64_t bytes, allocations, largest_bytes;
};

/* Zeroed, it is empty. */
struct operator_memory {
    ARRAY(struct operator_bytes) operators; /* largest first, once it is sorted */
    int64_t all_bytes;                      /* within an operator or not */
    bool is_tensors; /* as PyTorch's allocator gave them out, rather than what it took from CUDA */

    struct strtab names;
    struct analysis_context *context;
    ARRAY(struct operator_bytes) by_stack;
};

struct visitor operator_memory_visitor(struct operator_memory *memory);
void operator_memory_sort(struct operator_memory *memory);
void operator_memory_free(struct operator_memory *memory);
