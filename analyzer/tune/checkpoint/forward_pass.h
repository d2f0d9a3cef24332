/* Measures how memory grew during a process's first forward pass. The growth is the activations that it saved for
 * backward. A Zernel trace shows this only for the first pass, since later ones reuse PyTorch's cache. */
#pragma once

#include "analysis/analysis.h"

enum pass_point { AT_PASS_START, AT_BLOCKS_END, AT_PASS_END, PASS_POINT_COUNT };

/* The pass as one pool of memory saw it. A block is a layer that repeats, found by its matmuls and convolutions. */
struct forward_pass {
    const struct process_summary *process;
    enum pool_kind kind;
    int32_t device;
    int64_t blocks;
    int64_t held_bytes[PASS_POINT_COUNT];
    bool ended; /* the backward pass began */
};

typedef ARRAY(struct forward_pass) forward_pass_list;

/* An optional analysis, whose result is a forward_pass_list. */
extern const struct analysis forward_pass_analysis;

/* Returns NULL if that pool saw no forward pass through repeated blocks. */
const struct forward_pass *forward_pass_of(const forward_pass_list *passes, const struct memory_summary *memory);
