/* Simulates autograd without the arithmetic: tensors are only sizes, and live as long as PyTorch would keep them. A
 * `tensor` is a counted reference, and 0 is none. A function that takes one consumes that reference, so pass
 * tape_share(x) to go on using x. A zeroed tape is empty. */
#pragma once

#include "base/array.h"
#include "tune/sizing/allocator.h"
#include "tune/sizing/footprint.h"

enum { BOOL = 1, HALF = 2, FLOAT = 4, LONG = 8 }; /* bytes in an element */
enum { MAX_INPUTS = 4 };

typedef uint32_t tensor;
typedef ARRAY(tensor) tensor_list;

struct tensor_info {
    int64_t elements;
    int size;
    bool needs_gradient, is_parameter;
    tensor gradient;
    tensor owner; /* itself, unless it is a view. Only the owner has the fields below. */
    int32_t references;
    enum memory_part part;
    int64_t bytes;
};

/* One operator. Its output is as large as its first input, unless it says otherwise. */
struct operation {
    tensor in[MAX_INPUTS];
    int64_t elements;
    int size;
    bool is_view;

    bool saves[MAX_INPUTS], saves_output;
    int64_t saved_bytes;                   /* of masks, indices and statistics */
    int64_t forward_bytes, backward_bytes; /* of temporaries */
    bool passes_gradient;                  /* backward hands it on, and makes no new one */
    double flops, backward_flops;
};

struct tape;
typedef tensor block_function(struct tape *tape, tensor x, int64_t index);

struct tape {
    const struct model_setup *setup;
    int64_t batch;
    bool building;  /* a first pass, in which only parameters take memory */
    bool recording; /* torch.is_grad_enabled() */

    tensor_list parameters;
    size_t next_parameter;
    tensor_list casts;     /* autocast's cache of weights, which it empties on leaving */
    tensor_list outputs;   /* what a forward pass returns, beside the loss */
    tensor encoded, bias;  /* an encoder's output and a stack's position bias, which every block reads */
    int64_t blocks_called; /* in this pass */

    ARRAY(struct tensor_info) tensors;
    ARRAY(struct node) nodes;
    block_log log;
    int64_t held_bytes[PART_COUNT];
    struct footprint footprint; /* its figures about allocated memory */
    double flops, recomputed_flops;
};

/* The pointer is valid until the next tensor is made. */
static inline struct tensor_info *info_of(const struct tape *tape, tensor x) {
    return &tape->tensors.items[x];
}

tensor tape_new(struct tape *tape, int64_t elements, int size, enum memory_part part);
tensor tape_share(struct tape *tape, tensor x);
void tape_drop(struct tape *tape, tensor x);
void tape_drop_all(struct tape *tape, tensor_list *list);

/* Returns the model's next parameter. Every pass must ask for them in the same order. */
tensor tape_parameter(struct tape *tape, int64_t elements, int size, bool trained);

tensor tape_run(struct tape *tape, struct operation operation);

/* Calls a block; a checkpointed one saves only its inputs, and is called again in backward. */
tensor tape_call(struct tape *tape, block_function *block, tensor x, int64_t index);

void tape_backward(struct tape *tape, tensor loss);
void tape_free(struct tape *tape);
