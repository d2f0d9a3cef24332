/* Tells what kind of work a kernel does from its name. Names are not a stable interface, so this is a good guess. */
#pragma once

#include <stdint.h>

/* Each category has the name that users see, and the roles that its kernels have in a step. */
#define KERNEL_CATEGORIES(X)                                     \
    X(OTHER, "other", 0)                                         \
    X(COMMUNICATION, "communication", ROLE_COMMUNICATION)        \
    X(ATTENTION, "attention", ROLE_MODEL)                        \
    X(LAYOUT, "layout", 0)                                       \
    X(CONVOLUTION, "convolution", ROLE_MODEL)                    \
    X(OPTIMIZER, "optimizer", ROLE_OPTIMIZER)                    \
    X(MATMUL, "matmul", ROLE_MODEL)                              \
    X(SOFTMAX, "softmax", 0)                                     \
    X(NORM, "norm", ROLE_NORM)                                   \
    X(POOLING, "pooling", 0)                                     \
    X(INDEXING, "indexing", 0)                                   \
    X(SORT, "sort", 0)                                           \
    X(REDUCTION, "reduction", 0)                                 \
    X(COPY, "copy", 0)                                           \
    X(ELEMENTWISE, "elementwise", ROLE_POINTWISE)                \
    X(EMBEDDING, "embedding", 0)                                 \
    X(ROUTING, "routing", 0) /* of tokens to experts and back */ \
    X(QUANTIZATION, "quantization", 0)                           \
    X(LOSS, "loss", 0)                                           \
    X(SAMPLING, "sampling", 0)                                   \
    X(RECURRENT, "recurrent", 0)                                 \
    X(SOLVER, "solver", 0)                                       \
    X(FFT, "fft", 0)                                             \
    X(FUSED, "fused", 0) /* made by a compiler, under a name that says no more */

#define CATEGORY_ENUMERATOR(id, name, roles) CATEGORY_##id,
enum kernel_category { KERNEL_CATEGORIES(CATEGORY_ENUMERATOR) CATEGORY_COUNT };

/* Takes a demangled name. It costs microseconds, so keep the answer. */
enum kernel_category category_of(const char *kernel);

const char *category_name(enum kernel_category category);
uint32_t category_roles(enum kernel_category category);
