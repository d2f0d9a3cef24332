/* Counts parameters by part. */
#include "model_config/model_config.h"

static int64_t linear(int64_t in, int64_t out, bool bias) {
    return (in + bias) * out;
}

static int64_t norm(const struct model_config *config, int64_t width) {
    return config->rms_norm ? width : 2 * width;
}

/* Every convolution has a batch norm after it. */
static void count_convolution(struct model_parts *parts, int64_t *part, int64_t in, int64_t out, int64_t side) {
    *part += in * out * side * side;
    parts->norms += 2 * out;
}

static void count_resnet(const struct model_config *config, struct model_parts *parts) {
    int64_t in = config->hidden;
    count_convolution(parts, &parts->embeddings, config->channels, in, 7);
    for (int stage = 0; stage < RESNET_STAGES; stage++)
        for (int64_t block = 0, out = config->widths[stage]; block < config->depths[stage]; block++, in = out) {
            if (in != out || (stage && !block))
                count_convolution(parts, &parts->mlp, in, out, 1);
            int64_t inner = config->bottleneck ? out / 4 : out;
            count_convolution(parts, &parts->mlp, in, inner, config->bottleneck ? 1 : 3);
            count_convolution(parts, &parts->mlp, inner, inner, 3);
            if (config->bottleneck)
                count_convolution(parts, &parts->mlp, inner, out, 1);
        }
    parts->active_mlp = parts->mlp;
    parts->head = linear(in, config->labels, true);
}

static void count_layers(const struct model_config *config, struct model_parts *parts) {
    int64_t hidden = config->hidden, layers = config->layers + config->decoder_layers;
    int64_t queries = config->heads * config->head_size, keys = config->kv_heads * config->head_size;
    parts->attention = (layers + config->decoder_layers) * (linear(hidden, queries + 2 * keys, config->qkv_bias) +
                                                            linear(queries, hidden, config->out_bias));

    int64_t expert = (1 + config->gated) * linear(hidden, config->mlp, config->mlp_bias) +
                     linear(config->mlp, hidden, config->mlp_bias);
    int64_t router = config->experts > 1 ? hidden * config->experts : 0;
    parts->mlp = layers * (config->experts * expert + router);
    parts->active_mlp = layers * (config->active_experts * expert + router);

    /* Each stack of layers has one more norm, at its start or its end. */
    int64_t per_layer = config->shared_norm ? 1 : config->sandwich_norms ? 4 : 2;
    int64_t stacks = config->decoder_layers ? 2 : 1;
    parts->norms = (layers * per_layer + config->decoder_layers + stacks) * norm(config, hidden) +
                   layers * 2 * config->qk_norm * norm(config, config->head_size);
    parts->embeddings = stacks * config->position_buckets * config->heads;
}

static void count_embeddings_and_head(const struct model_config *config, struct model_parts *parts) {
    int64_t hidden = config->hidden;
    if (config->kind == MODEL_VISION_TRANSFORMER)
        parts->embeddings += linear(config->channels * config->patch_size * config->patch_size, hidden, true) +
                             (model_image_tokens(config) + 1) * hidden;
    else
        parts->embeddings += (config->vocabulary + config->positions + config->token_types) * hidden;

    parts->head = config->labels ? linear(hidden, config->labels, config->kind != MODEL_DECODER)
                                 : linear(hidden, config->vocabulary, config->head_bias);
    if (config->kind == MODEL_ENCODER)
        parts->head += linear(hidden, hidden, true) + (config->labels ? 0 : norm(config, hidden));
}

struct model_parts model_count(const struct model_config *config) {
    struct model_parts parts = {0};
    if (config->kind == MODEL_RESNET) {
        count_resnet(config, &parts);
    } else {
        count_layers(config, &parts);
        count_embeddings_and_head(config, &parts);
    }
    int64_t shared = config->tied && !config->labels ? config->vocabulary * config->hidden : 0;
    parts.total = parts.embeddings + parts.attention + parts.mlp + parts.norms + parts.head - shared;
    return parts;
}
