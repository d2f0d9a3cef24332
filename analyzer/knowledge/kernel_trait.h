/* Tells what a kernel does, beyond its category, from its name. The functions take microseconds, so keep the answer. */
#pragma once

#include "base/arena.h"
#include "knowledge/kernel_category.h"
#include "knowledge/kernel_precision.h"

enum kernel_trait {
    KERNEL_ATEN = 1 << 0, /* one of PyTorch's own, which each run a single operator */
    KERNEL_INDUCTOR = 1 << 1,
    KERNEL_MULTI_TENSOR = 1 << 2,
    KERNEL_FUSED_UPDATE = 1 << 3,
    KERNEL_CHECKS_GRADIENTS = 1 << 4, /* takes their norm, or checks them for overflow */
    KERNEL_LOSS_SCALER = 1 << 5,      /* PyTorch's GradScaler, or Apex's */
    KERNEL_RECURRENT_CELL = 1 << 6,
    KERNEL_TANH = 1 << 7,
    KERNEL_NO_TENSOR_CORES = 1 << 8,     /* a matmul on the ordinary FP32 units */
    KERNEL_MEMORY_BOUND_MATMUL = 1 << 9, /* a matrix-vector product, or the last part of a matmul */
    KERNEL_MISALIGNED = 1 << 10,         /* loads one or two elements at a time */
    KERNEL_MOVES_CHANNELS = 1 << 11,     /* to the last dimension or back */
    KERNEL_3D = 1 << 12,
    KERNEL_EXCHANGES = 1 << 13, /* a collective that neither reduces nor gathers */
    KERNEL_ALL_GATHER = 1 << 14,
    KERNEL_REDUCE_SCATTER = 1 << 15,
};

/* All that a name tells of a kernel or a kind of copy. A run has one for each kernel, so pointers can be compared. */
struct kernel_facts {
    const char *name, *short_name;
    enum kernel_category category;
    enum precision precision;
    uint32_t traits; /* a set of enum kernel_trait */
};

/* Takes a demangled name, which the result borrows. */
const struct kernel_facts *kernel_facts_of(struct arena *arena, const char *name);

/* A set of enum role. The name may be mangled. */
uint32_t kernel_roles(const char *name);
