/* Device memory by the PyTorch operator that asked for it. This is an optional analysis, since few reports want it. */
#pragma once

#include "analysis/analysis.h"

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
};

extern const struct analysis operator_memory_analysis;

void operator_memory_sort(struct operator_memory *memory);
void operator_memory_free(struct operator_memory *memory);
