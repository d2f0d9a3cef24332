/* The forward pass of every transformer, as transformers' modeling_*.py files run it. Where one of their variables
 * outlives its last use, so does the tensor here. */
#include "tune/sizing/operators.h"

static const struct model_config *model_of(const struct tape *tape) {
    return tape->setup->config;
}

static int64_t length_of(const struct tape *tape) {
    return model_takes_images(model_of(tape)) ? model_image_tokens(model_of(tape)) : tape->setup->seq_len;
}

/* The cache copies what it is given. A model with checkpointing on has none. */
static tensor cache(struct tape *tape, tensor x, bool decodes) {
    if (!decodes || !model_of(tape)->caches || tape->setup->checkpointed)
        return x;
    x = op_copy(tape, x);
    array_push(&tape->outputs, tape_share(tape, x));
    return x;
}

/* Keys and values come from `source`, which is borrowed. */
static tensor attention(struct tape *tape, tensor x, tensor source, tensor bias, bool decodes) {
    const struct model_config *config = model_of(tape);
    int64_t hidden = config->hidden, tokens = tape->batch * length_of(tape);
    int64_t queries = config->heads * config->head_size, keys = config->kv_heads * config->head_size;
    const int64_t widths[3] = {queries, keys, keys};

    tensor qkv[3], fused = 0;
    if (config->fused_qkv)
        fused = op_linear(tape, tape_share(tape, x), hidden, queries + 2 * keys, config->qkv_bias, 1);
    for (int i = 0; i < 3; i++)
        qkv[i] = fused ? op_slice(tape, tape_share(tape, fused), tokens * widths[i])
                       : op_linear(tape, tape_share(tape, i ? source : x), hidden, widths[i], config->qkv_bias, 1);
    tape_drop(tape, fused);
    for (int i = 0; i < 2; i++) {
        qkv[i] = config->qk_norm ? op_norm(tape, qkv[i], config->head_size) : qkv[i];
        qkv[i] = config->rotary ? op_rotate(tape, qkv[i]) : qkv[i];
    }
    for (int i = 1; i < 3; i++)
        qkv[i] = cache(tape, qkv[i], decodes);

    for (int i = 0; i < 3; i++)
        tape_share(tape, qkv[i]);
    tensor out = op_attend(tape, qkv[0], qkv[1], qkv[2], bias, length_of(tape));
    out = op_linear(tape, out, queries, hidden, config->out_bias, 1);
    for (int i = 0; i < 3; i++)
        tape_drop(tape, qkv[i]);
    tape_drop(tape, x);
    return out;
}

static tensor mlp(struct tape *tape, tensor x) {
    const struct model_config *config = model_of(tape);
    int64_t hidden = config->hidden, width = config->mlp, experts = config->experts;
    int64_t elements = info_of(tape, x)->elements;
    if (experts > 1) { /* a copy of each token goes to each of its experts */
        tensor routes = op_matmul(tape, tape_share(tape, x), op_weight(tape, hidden * experts), hidden, experts, false);
        x = tape_run(tape, (struct operation){{x, routes}, .elements = elements * config->active_experts});
    }

    tensor inner = op_linear(tape, tape_share(tape, x), hidden, width, config->mlp_bias, experts);
    inner = op_activate(tape, inner, config->activation);
    if (config->gated)
        inner =
            op_multiply(tape, inner, op_linear(tape, tape_share(tape, x), hidden, width, config->mlp_bias, experts));
    if (config->kind == MODEL_ENCODER_DECODER)
        inner = op_cast(tape, op_dropout(tape, inner, config->residual_dropout), weight_size(tape));
    tensor out = op_linear(tape, inner, width, hidden, config->mlp_bias, experts);
    tape_drop(tape, x);
    return experts > 1 ? tape_run(tape, (struct operation){{out}, elements, .saves = {true}}) : out;
}

static tensor start_residual(struct tape *tape, tensor x) {
    tape_share(tape, x);
    return model_of(tape)->norms_after ? x : op_norm(tape, x, model_of(tape)->hidden);
}

static tensor add_residual(struct tape *tape, tensor x, tensor branch) {
    const struct model_config *config = model_of(tape);
    branch = config->sandwich_norms ? op_norm(tape, branch, config->hidden) : branch;
    x = op_add(tape, x, op_dropout(tape, branch, config->residual_dropout));
    return config->norms_after ? op_norm(tape, x, config->hidden) : x;
}

/* T5 gives each layer a copy of the position bias, and a bias of zeros for attention to the encoder. */
static tensor layer(struct tape *tape, tensor input, int64_t index) {
    const struct model_config *config = model_of(tape);
    bool decodes = config->kind == MODEL_DECODER || index >= config->layers;
    tensor normed = start_residual(tape, input), shared = config->shared_norm ? tape_share(tape, normed) : 0;
    tensor bias = tape->bias ? op_copy(tape, tape_share(tape, tape->bias)) : 0;
    tensor x = add_residual(tape, tape_share(tape, input), attention(tape, normed, normed, bias, decodes));
    if (tape->encoded) {
        tensor zeros = tape_new(tape, info_of(tape, tape->bias)->elements, weight_size(tape), PART_ACTIVATIONS);
        x = add_residual(tape, x, attention(tape, start_residual(tape, x), tape->encoded, zeros, true));
    }
    x = add_residual(tape, x, mlp(tape, shared ?: start_residual(tape, config->parallel ? input : x)));
    tape_drop(tape, input);
    return x;
}

static tensor look_up(struct tape *tape, tensor table, int64_t rows, int64_t width) {
    return tape_run(tape, (struct operation){{table}, rows * width, .saved_bytes = rows * LONG});
}

static tensor embed_tokens(struct tape *tape, tensor words) {
    const struct model_config *config = model_of(tape);
    int64_t hidden = config->hidden, length = length_of(tape);
    tensor x = look_up(tape, tape_share(tape, words), tape->batch * length, hidden);
    if (config->token_types)
        x = op_add(tape, x, look_up(tape, op_weight(tape, config->token_types * hidden), tape->batch * length, hidden));
    if (config->positions)
        x = op_add(tape, x, look_up(tape, op_weight(tape, config->positions * hidden), length, hidden));
    return x;
}

static tensor embed_patches(struct tape *tape, tensor pixels) {
    const struct model_config *config = model_of(tape);
    int64_t hidden = config->hidden, length = length_of(tape);
    int64_t patch = config->channels * config->patch_size * config->patch_size;
    tensor x = op_matmul(tape, pixels, op_weight(tape, patch * hidden), patch, hidden, true);
    x = tape_run(tape, (struct operation){{op_weight(tape, hidden), x}, .elements = tape->batch * length * hidden});
    return op_add(tape, x, op_weight(tape, length * hidden));
}

static tensor stack(struct tape *tape, tensor embedded, int64_t first, int64_t count) {
    const struct model_config *config = model_of(tape);
    tensor x = tape_share(tape, embedded);
    x = config->norms_after ? op_norm(tape, x, config->hidden) : x;
    x = op_dropout(tape, x, config->embedding_dropout);
    if (config->position_buckets)
        tape->bias = look_up(tape, op_weight(tape, config->position_buckets * config->heads),
                             length_of(tape) * length_of(tape), config->heads);
    for (int64_t index = first; index < first + count; index++)
        x = tape_call(tape, layer, x, index);
    x = config->norms_after ? x : op_norm(tape, x, config->hidden);

    tape_drop(tape, embedded);
    tape_drop(tape, tape->bias);
    tape_drop(tape, tape->encoded);
    tape->bias = tape->encoded = 0;
    return op_dropout(tape, x, config->kind == MODEL_ENCODER_DECODER && config->residual_dropout);
}

static tensor head(struct tape *tape, tensor last, tensor words) {
    const struct model_config *config = model_of(tape);
    int64_t hidden = config->hidden, classes = config->labels ?: config->vocabulary;
    tensor x = tape_share(tape, last);
    if (config->labels)
        x = op_slice(tape, x, tape->batch * hidden);
    if (config->kind == MODEL_ENCODER) {
        x = op_matmul(tape, x, op_weight(tape, hidden * hidden), hidden, hidden, true);
        x = op_activate(tape, x, config->activation);
        x = config->labels ? x : op_norm(tape, x, hidden);
    }
    tensor weight = config->labels ? tape_parameter(tape, classes * hidden, weight_size(tape), true)
                    : config->tied ? tape_share(tape, words)
                                   : op_weight(tape, classes * hidden);
    tensor logits = op_matmul(tape, x, weight, hidden, classes, config->head_bias || config->labels);
    tape_drop(tape, last);
    return logits;
}

tensor transformer_forward(struct tape *tape, tensor input) {
    const struct model_config *config = model_of(tape);
    if (model_takes_images(config))
        return head(tape, stack(tape, embed_patches(tape, input), 0, config->layers), 0);

    tensor words = op_weight(tape, config->vocabulary * config->hidden);
    tensor x = stack(tape, embed_tokens(tape, words), 0, config->layers);
    if (config->decoder_layers) {
        tape->encoded = x;
        array_push(&tape->outputs, tape_share(tape, x));
        x = stack(tape, embed_tokens(tape, words), config->layers, config->decoder_layers);
    }
    x = head(tape, x, words);
    tape_drop(tape, words);
    tape_drop(tape, input);
    return x;
}
