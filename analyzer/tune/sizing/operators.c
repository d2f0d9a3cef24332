#include "tune/sizing/operators.h"

#include "base/numbers.h"

enum { QUANTISED_BLOCK = 64 }; /* bitsandbytes keeps a float for so many 4-bit weights */

static int64_t bytes_of(const struct tape *tape, tensor x) {
    return info_of(tape, x)->elements * info_of(tape, x)->size;
}

int weight_size(const struct tape *tape) {
    return tape->setup->weight_bits == 32 ? FLOAT : HALF;
}

tensor op_weight(struct tape *tape, int64_t elements) {
    return tape_parameter(tape, elements, weight_size(tape), !tape->setup->lora_rank);
}

tensor op_cast(struct tape *tape, tensor x, int size) {
    return !x || info_of(tape, x)->size == size ? x : tape_run(tape, (struct operation){{x}, .size = size});
}

/* Autocast caches its copy of a weight that is trained, even with gradients off. */
tensor op_autocast(struct tape *tape, tensor x, int size) {
    if (!tape->setup->amp || !x)
        return x;
    bool cached = info_of(tape, x)->is_parameter && info_of(tape, x)->needs_gradient && info_of(tape, x)->size > size;
    tensor cast = op_cast(tape, x, size);
    if (cached)
        array_push(&tape->casts, tape_share(tape, cast));
    return cast;
}

tensor op_copy(struct tape *tape, tensor x) {
    return tape_run(tape, (struct operation){{x}, .passes_gradient = true});
}

tensor op_slice(struct tape *tape, tensor x, int64_t elements) {
    return tape_run(tape, (struct operation){{x}, elements, .is_view = true, .passes_gradient = true});
}

static struct operation broadcast(const struct tape *tape, tensor a, tensor b) {
    const struct tensor_info *left = info_of(tape, a), *right = info_of(tape, b);
    return (struct operation){{a, b}, MAX(left->elements, right->elements), .size = MAX(left->size, right->size)};
}

tensor op_add(struct tape *tape, tensor a, tensor b) {
    struct operation add = broadcast(tape, a, b);
    add.passes_gradient = true;
    return tape_run(tape, add);
}

/* A factor's gradient is made in the product's shape and type, and only then reduced to its own. */
tensor op_multiply(struct tape *tape, tensor a, tensor b) {
    struct operation multiply = broadcast(tape, a, b);
    for (int i = 0; i < 2; i++) {
        multiply.saves[!i] = info_of(tape, multiply.in[i])->needs_gradient;
        if (multiply.saves[!i] && bytes_of(tape, multiply.in[i]) < multiply.elements * multiply.size)
            multiply.backward_bytes = multiply.elements * multiply.size;
    }
    return tape_run(tape, multiply);
}

tensor op_dropout(struct tape *tape, tensor x, bool enabled) {
    if (!enabled || tape->setup->inference)
        return x;
    return tape_run(tape, (struct operation){{x}, .saved_bytes = info_of(tape, x)->elements * BOOL});
}

static tensor power(struct tape *tape, tensor x) {
    x = op_autocast(tape, x, FLOAT);
    return tape_run(tape, (struct operation){{x}, .saves = {true}, .backward_bytes = 2 * bytes_of(tape, x)});
}

/* 0.5 * x * (1 + tanh(c * (x + d * pow(x, 3)))) */
static tensor gelu_new(struct tape *tape, tensor x) {
    tensor half = op_copy(tape, tape_share(tape, x));
    tensor cube = op_copy(tape, power(tape, tape_share(tape, x)));
    tensor inner = op_copy(tape, op_add(tape, tape_share(tape, x), cube));
    tensor out = op_multiply(tape, half, op_copy(tape, op_activate(tape, inner, ACTIVATION_KEEPS_OUTPUT)));
    tape_drop(tape, x);
    return out;
}

tensor op_activate(struct tape *tape, tensor x, enum activation activation) {
    if (activation == ACTIVATION_GELU_NEW)
        return gelu_new(tape, x);
    bool keeps_input = activation == ACTIVATION_KEEPS_INPUT;
    return tape_run(tape, (struct operation){{x}, .saves = {keeps_input}, .saves_output = !keeps_input});
}

/* weight * (x * rsqrt(mean(pow(x, 2)))), with the part in brackets in float32 */
static tensor rms_norm(struct tape *tape, tensor x, int64_t width) {
    struct tensor_info in = *info_of(tape, x);
    x = op_cast(tape, x, FLOAT);
    tensor squares = power(tape, tape_share(tape, x));
    tensor scale = tape_run(tape, (struct operation){{squares}, in.elements / width, .saves_output = true});
    tensor normed = op_cast(tape, op_multiply(tape, x, scale), in.size);
    return op_multiply(tape, op_weight(tape, width), normed);
}

tensor op_norm(struct tape *tape, tensor x, int64_t width) {
    if (tape->setup->config->rms_norm)
        return rms_norm(tape, x, width);
    x = op_autocast(tape, x, FLOAT);
    int64_t statistics = 2 * (info_of(tape, x)->elements / width) * FLOAT;
    return tape_run(tape,
                    (struct operation){{x, op_weight(tape, 2 * width)}, .saves = {true}, .saved_bytes = statistics});
}

static struct operation product(const struct tape *tape, tensor x, tensor weight, int64_t in, int64_t out) {
    bool for_input = info_of(tape, x)->needs_gradient, for_weight = info_of(tape, weight)->needs_gradient;
    int64_t elements = info_of(tape, x)->elements / in * out;
    double flops = 2.0 * (double)elements * (double)in;
    return (struct operation){{x, weight},
                              elements,
                              .saves = {for_weight, for_input},
                              .flops = flops,
                              .backward_flops = (for_input + for_weight) * flops};
}

tensor op_matmul(struct tape *tape, tensor x, tensor weight, int64_t in, int64_t out, bool bias) {
    weight = op_autocast(tape, weight, HALF);
    struct operation matmul = product(tape, op_autocast(tape, x, HALF), weight, in, out);
    matmul.in[2] = bias ? op_weight(tape, out) : 0;
    return tape_run(tape, matmul);
}

/* The weight is unpacked for each product, and the copy is not kept. */
static tensor quantised_matmul(struct tape *tape, tensor x, int64_t in, int64_t out, bool bias, int64_t experts) {
    int64_t count = experts * in * out;
    int64_t bytes = tape->setup->weight_bits == 8 ? count + experts * out * FLOAT
                                                  : count / 2 + howmany(count, QUANTISED_BLOCK) * FLOAT;
    tensor weight = tape_parameter(tape, bytes, 1, false);
    struct operation matmul = product(tape, op_cast(tape, x, HALF), weight, in, out);
    matmul.in[2] = bias ? op_weight(tape, out) : 0;
    matmul.forward_bytes = matmul.backward_bytes = in * out * HALF;
    return tape_run(tape, matmul);
}

/* As in PEFT, adapters are float32 whatever the base is. */
tensor op_linear(struct tape *tape, tensor x, int64_t in, int64_t out, bool bias, int64_t experts) {
    int64_t rank = tape->setup->lora_rank;
    tensor copy = rank ? tape_share(tape, x) : 0;
    tensor base = tape->setup->weight_bits < 16
                      ? quantised_matmul(tape, x, in, out, bias, experts)
                      : op_matmul(tape, x, op_weight(tape, experts * in * out), in, out, bias);
    if (!rank)
        return base;
    int size = info_of(tape, base)->size;
    tensor down = tape_parameter(tape, experts * in * rank, FLOAT, true);
    tensor up = tape_parameter(tape, experts * rank * out, FLOAT, true);
    tensor narrow = op_matmul(tape, op_cast(tape, copy, FLOAT), down, in, rank, false);
    tensor scaled = op_copy(tape, op_matmul(tape, narrow, up, rank, out, false));
    return op_cast(tape, op_add(tape, base, scaled), size);
}

/* x * cos + rotate_half(x) * sin. The tables have the embeddings' type, so under autocast the result is float32. */
tensor op_rotate(struct tape *tape, tensor x) {
    int size = MAX(info_of(tape, x)->size, weight_size(tape));
    tensor times_cos = tape_run(tape, (struct operation){{tape_share(tape, x)}, .size = size});
    tensor times_sin = tape_run(tape, (struct operation){{op_copy(tape, x)}, .size = size});
    return op_add(tape, times_cos, times_sin);
}

static tensor repeat_heads(struct tape *tape, tensor x, int64_t elements) {
    return info_of(tape, x)->elements == elements ? x : tape_run(tape, (struct operation){{x}, .elements = elements});
}

/* This is the fallback for attention, which keeps a score for every pair of tokens. */
static tensor attend_unfused(struct tape *tape, tensor query, tensor key, tensor value, int64_t scores, double flops) {
    int64_t elements = info_of(tape, query)->elements;
    query = op_copy(tape, query);
    key = op_copy(tape, repeat_heads(tape, key, elements));
    value = repeat_heads(tape, value, elements);
    tensor x = tape_run(
        tape,
        (struct operation){{query, key}, scores, .saves = {true, true}, .flops = flops, .backward_flops = 2 * flops});
    x = tape_run(tape,
                 (struct operation){
                     {x}, .saves_output = true, .forward_bytes = scores * BOOL, .backward_bytes = scores * FLOAT});
    x = op_dropout(tape, x, tape->setup->config->attention_dropout);
    return op_copy(tape, tape_run(tape, (struct operation){{x, value}, elements, .saves = {true, true}}));
}

tensor op_attend(struct tape *tape, tensor query, tensor key, tensor value, tensor bias, int64_t length) {
    const struct model_config *config = tape->setup->config;
    int64_t elements = info_of(tape, query)->elements, rows = elements / config->head_size;
    double flops = 4.0 * (double)elements * (double)length;

    /* A window needs a mask, and with a mask transformers repeats the shared heads itself. */
    bool masked = config->window && length >= config->window;
    if (masked)
        key = repeat_heads(tape, key, elements), value = repeat_heads(tape, value, elements);
    query = op_autocast(tape, query, HALF), key = op_autocast(tape, key, HALF), value = op_autocast(tape, value, HALF);
    int size = info_of(tape, query)->size;
    bias = masked ? tape_new(tape, tape->batch * length * length, size, PART_ACTIVATIONS) : op_cast(tape, bias, size);

    /* Only FlashAttention shares heads, and it has no float32. */
    bool shares_heads = info_of(tape, key)->elements < elements;
    if (shares_heads && size == FLOAT && !bias)
        return attend_unfused(tape, query, key, value, rows * length, flops);

    /* Backward sums the queries' gradient in float32, and makes those of shared heads and of the bias in full. */
    int64_t extra_elements =
        (shares_heads ? 2 * elements : 0) + (info_of(tape, bias)->needs_gradient ? rows * length : 0);
    return tape_run(tape, (struct operation){{query, key, value, bias},
                                             .saves = {true, true, true, true},
                                             .saves_output = true,
                                             .saved_bytes = rows * FLOAT,
                                             .backward_bytes = elements * FLOAT + extra_elements * size,
                                             .flops = flops,
                                             .backward_flops = 2.5 * flops});
}

/* log_softmax keeps its input's type even under autocast; nll_loss does not. */
tensor op_cross_entropy(struct tape *tape, tensor logits) {
    tensor x = op_activate(tape, tape_share(tape, logits), ACTIVATION_KEEPS_OUTPUT);
    tensor loss = tape_run(tape, (struct operation){{op_autocast(tape, x, FLOAT)}, 1, .saves = {true}});
    tape_drop(tape, logits);
    return loss;
}
