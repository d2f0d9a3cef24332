/* How memory grew over a process's first forward pass, which is what it saved for backward. In a Zernel trace only the
 * first shows this, as later ones reuse PyTorch's cache. */
#pragma once

#include "analysis/analysis.h"

/* Of one pool of memory. The blocks are the stretch of the pass whose matmuls and convolutions recur. */
struct forward_pass {
    const struct process_summary *process;
    enum pool_kind kind;
    int32_t device;
    int64_t blocks;
    int64_t start_bytes, blocks_end_bytes, end_bytes; /* held at each point */
    bool ended;                                       /* backward began */
};

/* Zeroed, it is empty. */
struct forward_passes {
    ARRAY(struct forward_pass) list;
};

/* An optional analysis, whose result is a struct forward_passes. */
extern const struct analysis forward_pass_analysis;

/* NULL if that pool saw no forward pass through repeated blocks. */
const struct forward_pass *forward_pass_of(const struct forward_passes *passes, const struct memory_summary *memory);
