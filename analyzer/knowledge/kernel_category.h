/* Tells what kind of work a kernel does from its name. Names are not a stable interface, so this is a good guess. */
#pragma once

enum kernel_category {
    CATEGORY_OTHER, /* unclassified */
    CATEGORY_COMMUNICATION,
    CATEGORY_ATTENTION,
    CATEGORY_LAYOUT,
    CATEGORY_CONVOLUTION,
    CATEGORY_OPTIMIZER,
    CATEGORY_MATMUL,
    CATEGORY_SOFTMAX,
    CATEGORY_NORM,
    CATEGORY_POOLING,
    CATEGORY_INDEXING,
    CATEGORY_SORT,
    CATEGORY_REDUCTION,
    CATEGORY_COPY,
    CATEGORY_ELEMENTWISE,
    CATEGORY_EMBEDDING,
    CATEGORY_ROUTING, /* of tokens to experts and back */
    CATEGORY_QUANTIZATION,
    CATEGORY_LOSS,
    CATEGORY_SAMPLING,
    CATEGORY_RECURRENT,
    CATEGORY_SOLVER,
    CATEGORY_FFT,
    CATEGORY_FUSED, /* made by a compiler, under a name that says no more */
    CATEGORY_COUNT,
};

/* Takes a demangled name. It costs microseconds, so keep the answer. */
enum kernel_category category_of(const char *kernel);

const char *category_name(enum kernel_category category);
