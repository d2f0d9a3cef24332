/* PyTorch's operators and transformers' small modules, on the tape: the type of each result, with autocast or without,
 * and what backward needs of it (tools/autograd/derivatives.yaml, ATen/autocast_mode.h). */
#pragma once

#include "tune/sizing/tape.h"

/* The size of an element of a weight that is not quantised. */
int weight_size(const struct tape *tape);

/* The next parameter, which is frozen under LoRA and in inference. */
tensor op_weight(struct tape *tape, int64_t elements);

tensor op_cast(struct tape *tape, tensor x, int size);

/* A cast that happens only under autocast. */
tensor op_autocast(struct tape *tape, tensor x, int size);

/* A copy, or arithmetic with a constant. */
tensor op_copy(struct tape *tape, tensor x);
tensor op_slice(struct tape *tape, tensor x, int64_t elements);
tensor op_add(struct tape *tape, tensor a, tensor b);
tensor op_multiply(struct tape *tape, tensor a, tensor b);
tensor op_dropout(struct tape *tape, tensor x, bool enabled);
tensor op_activate(struct tape *tape, tensor x, enum activation activation);

/* Applies the model's kind of norm: LayerNorm or RMSNorm. */
tensor op_norm(struct tape *tape, tensor x, int64_t width);

/* Multiplies rows of `in` elements by a weight, to give rows of `out`. */
tensor op_matmul(struct tape *tape, tensor x, tensor weight, int64_t in, int64_t out, bool bias);

/* A linear layer within a block, which may be quantised and have an adapter. It has a matrix for each expert. */
tensor op_linear(struct tape *tape, tensor x, int64_t in, int64_t out, bool bias, int64_t experts);

tensor op_rotate(struct tape *tape, tensor x);

/* scaled_dot_product_attention, as transformers calls it. The bias is optional. */
tensor op_attend(struct tape *tape, tensor query, tensor key, tensor value, tensor bias, int64_t length);

tensor op_cross_entropy(struct tape *tape, tensor logits);

/* The two kinds of forward pass. They return the logits. */
tensor transformer_forward(struct tape *tape, tensor input);
tensor resnet_forward(struct tape *tape, tensor input);
