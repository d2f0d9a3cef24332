/* The forward pass of every transformer, as transformers' modeling_*.py files run it. Where one of their variables
 * outlives its last use, so does the tensor here. */
#include "tune/sizing/operators.h"

static const struct network *network_of(const struct tape *tape) {
    return tape->recipe->network;
}

static int64_t length_of(const struct tape *tape) {
    return network_takes_images(network_of(tape)) ? network_image_tokens(network_of(tape)) : tape->recipe->seq_len;
}

/* The cache copies what it is given. A model with checkpointing on has none. */
static tensor cache(struct tape *tape, tensor x, bool decodes) {
    if (!decodes || !network_of(tape)->caches || tape->recipe->checkpointed)
        return x;
    x = op_copy(tape, x);
    array_push(&tape->outputs, tape_share(tape, x));
    return x;
}

/* Keys and values come from `source`, which is borrowed. */
static tensor attention(struct tape *tape, tensor x, tensor source, tensor bias, bool decodes) {
    const struct network *network = network_of(tape);
    int64_t hidden = network->hidden, tokens = tape->batch * length_of(tape);
    int64_t queries = network->heads * network->head_size, keys = network->kv_heads * network->head_size;
    const int64_t widths[3] = {queries, keys, keys};

    tensor qkv[3], fused = 0;
    if (network->fused_qkv)
        fused = op_linear(tape, tape_share(tape, x), hidden, queries + 2 * keys, network->qkv_bias, 1);
    for (int i = 0; i < 3; i++)
        qkv[i] = fused ? op_slice(tape, tape_share(tape, fused), tokens * widths[i])
                       : op_linear(tape, tape_share(tape, i ? source : x), hidden, widths[i], network->qkv_bias, 1);
    tape_drop(tape, fused);
    for (int i = 0; i < 2; i++) {
        qkv[i] = network->qk_norm ? op_norm(tape, qkv[i], network->head_size) : qkv[i];
        qkv[i] = network->rotary ? op_rotate(tape, qkv[i]) : qkv[i];
    }
    for (int i = 1; i < 3; i++)
        qkv[i] = cache(tape, qkv[i], decodes);

    for (int i = 0; i < 3; i++)
        tape_share(tape, qkv[i]);
    tensor out = op_attend(tape, qkv[0], qkv[1], qkv[2], bias, length_of(tape));
    out = op_linear(tape, out, queries, hidden, network->out_bias, 1);
    for (int i = 0; i < 3; i++)
        tape_drop(tape, qkv[i]);
    tape_drop(tape, x);
    return out;
}

static tensor mlp(struct tape *tape, tensor x) {
    const struct network *network = network_of(tape);
    int64_t hidden = network->hidden, width = network->mlp, experts = network->experts;
    int64_t elements = facts(tape, x)->elements;
    if (experts > 1) { /* a copy of each token goes to each of its experts */
        tensor routes = op_matmul(tape, tape_share(tape, x), op_weight(tape, hidden * experts), hidden, experts, false);
        x = tape_run(tape, (struct operation){{x, routes}, .elements = elements * network->active_experts});
    }

    tensor inner = op_linear(tape, tape_share(tape, x), hidden, width, network->mlp_bias, experts);
    inner = op_activate(tape, inner, network->activation);
    if (network->gated)
        inner =
            op_multiply(tape, inner, op_linear(tape, tape_share(tape, x), hidden, width, network->mlp_bias, experts));
    if (network->kind == NETWORK_ENCODER_DECODER)
        inner = op_cast(tape, op_dropout(tape, inner, network->residual_dropout), weight_size(tape));
    tensor out = op_linear(tape, inner, width, hidden, network->mlp_bias, experts);
    tape_drop(tape, x);
    return experts > 1 ? tape_run(tape, (struct operation){{out}, elements, .saves = {true}}) : out;
}

static tensor branch_off(struct tape *tape, tensor x) {
    tape_share(tape, x);
    return network_of(tape)->norms_after ? x : op_norm(tape, x, network_of(tape)->hidden);
}

static tensor rejoin(struct tape *tape, tensor x, tensor branch) {
    const struct network *network = network_of(tape);
    branch = network->sandwich_norms ? op_norm(tape, branch, network->hidden) : branch;
    x = op_add(tape, x, op_dropout(tape, branch, network->residual_dropout));
    return network->norms_after ? op_norm(tape, x, network->hidden) : x;
}

/* T5 gives each layer a copy of the position bias, and a bias of zeros for attention to the encoder. */
static tensor layer(struct tape *tape, tensor input, int64_t index) {
    const struct network *network = network_of(tape);
    bool decodes = network->kind == NETWORK_DECODER || index >= network->layers;
    tensor normed = branch_off(tape, input), shared = network->shared_norm ? tape_share(tape, normed) : 0;
    tensor bias = tape->bias ? op_copy(tape, tape_share(tape, tape->bias)) : 0;
    tensor x = rejoin(tape, tape_share(tape, input), attention(tape, normed, normed, bias, decodes));
    if (tape->encoded) {
        tensor zeros = tape_new(tape, facts(tape, tape->bias)->elements, weight_size(tape), PART_ACTIVATIONS);
        x = rejoin(tape, x, attention(tape, branch_off(tape, x), tape->encoded, zeros, true));
    }
    x = rejoin(tape, x, mlp(tape, shared ?: branch_off(tape, network->parallel ? input : x)));
    tape_drop(tape, input);
    return x;
}

static tensor look_up(struct tape *tape, tensor table, int64_t rows, int64_t width) {
    return tape_run(tape, (struct operation){{table}, rows * width, .saved_bytes = rows * LONG});
}

static tensor embed_tokens(struct tape *tape, tensor words) {
    const struct network *network = network_of(tape);
    int64_t hidden = network->hidden, length = length_of(tape);
    tensor x = look_up(tape, tape_share(tape, words), tape->batch * length, hidden);
    if (network->token_types)
        x = op_add(tape, x,
                   look_up(tape, op_weight(tape, network->token_types * hidden), tape->batch * length, hidden));
    if (network->positions)
        x = op_add(tape, x, look_up(tape, op_weight(tape, network->positions * hidden), length, hidden));
    return x;
}

static tensor embed_patches(struct tape *tape, tensor pixels) {
    const struct network *network = network_of(tape);
    int64_t hidden = network->hidden, length = length_of(tape);
    int64_t patch = network->channels * network->patch_size * network->patch_size;
    tensor x = op_matmul(tape, pixels, op_weight(tape, patch * hidden), patch, hidden, true);
    x = tape_run(tape, (struct operation){{op_weight(tape, hidden), x}, .elements = tape->batch * length * hidden});
    return op_add(tape, x, op_weight(tape, length * hidden));
}

static tensor stack(struct tape *tape, tensor embedded, int64_t first, int64_t count) {
    const struct network *network = network_of(tape);
    tensor x = tape_share(tape, embedded);
    x = network->norms_after ? op_norm(tape, x, network->hidden) : x;
    x = op_dropout(tape, x, network->embedding_dropout);
    if (network->position_buckets)
        tape->bias = look_up(tape, op_weight(tape, network->position_buckets * network->heads),
                             length_of(tape) * length_of(tape), network->heads);
    for (int64_t index = first; index < first + count; index++)
        x = tape_call(tape, layer, x, index);
    x = network->norms_after ? x : op_norm(tape, x, network->hidden);

    tape_drop(tape, embedded);
    tape_drop(tape, tape->bias);
    tape_drop(tape, tape->encoded);
    tape->bias = tape->encoded = 0;
    return op_dropout(tape, x, network->kind == NETWORK_ENCODER_DECODER && network->residual_dropout);
}

static tensor head(struct tape *tape, tensor last, tensor words) {
    const struct network *network = network_of(tape);
    int64_t hidden = network->hidden, classes = network->labels ?: network->vocabulary;
    tensor x = tape_share(tape, last);
    if (network->labels)
        x = op_slice(tape, x, tape->batch * hidden);
    if (network->kind == NETWORK_ENCODER) {
        x = op_matmul(tape, x, op_weight(tape, hidden * hidden), hidden, hidden, true);
        x = op_activate(tape, x, network->activation);
        x = network->labels ? x : op_norm(tape, x, hidden);
    }
    tensor weight = network->labels ? tape_parameter(tape, classes * hidden, weight_size(tape), true)
                    : network->tied ? tape_share(tape, words)
                                    : op_weight(tape, classes * hidden);
    tensor logits = op_matmul(tape, x, weight, hidden, classes, network->head_bias || network->labels);
    tape_drop(tape, last);
    return logits;
}

tensor transformer_forward(struct tape *tape, tensor input) {
    const struct network *network = network_of(tape);
    if (network_takes_images(network))
        return head(tape, stack(tape, embed_patches(tape, input), 0, network->layers), 0);

    tensor words = op_weight(tape, network->vocabulary * network->hidden);
    tensor x = stack(tape, embed_tokens(tape, words), 0, network->layers);
    if (network->decoder_layers) {
        tape->encoded = x;
        array_push(&tape->outputs, tape_share(tape, x));
        x = stack(tape, embed_tokens(tape, words), network->layers, network->decoder_layers);
    }
    x = head(tape, x, words);
    tape_drop(tape, words);
    tape_drop(tape, input);
    return x;
}
