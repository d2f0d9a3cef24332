/* Counts parameters by part. */
#include "model_config/model_config.h"

static int64_t linear(int64_t in, int64_t out, bool bias) {
    return (in + bias) * out;
}

static int64_t norm(const struct network *network, int64_t width) {
    return network->rms_norm ? width : 2 * width;
}

/* Every convolution has a batch norm after it. */
static void count_convolution(struct network_parts *parts, int64_t *part, int64_t in, int64_t out, int64_t side) {
    *part += in * out * side * side;
    parts->norms += 2 * out;
}

static void count_resnet(const struct network *network, struct network_parts *parts) {
    int64_t in = network->hidden;
    count_convolution(parts, &parts->embeddings, network->channels, in, 7);
    for (int stage = 0; stage < RESNET_STAGES; stage++)
        for (int64_t block = 0, out = network->widths[stage]; block < network->depths[stage]; block++, in = out) {
            if (in != out || (stage && !block))
                count_convolution(parts, &parts->mlp, in, out, 1);
            int64_t inner = network->bottleneck ? out / 4 : out;
            count_convolution(parts, &parts->mlp, in, inner, network->bottleneck ? 1 : 3);
            count_convolution(parts, &parts->mlp, inner, inner, 3);
            if (network->bottleneck)
                count_convolution(parts, &parts->mlp, inner, out, 1);
        }
    parts->active_mlp = parts->mlp;
    parts->head = linear(in, network->labels, true);
}

static void count_layers(const struct network *network, struct network_parts *parts) {
    int64_t hidden = network->hidden, layers = network->layers + network->decoder_layers;
    int64_t queries = network->heads * network->head_size, keys = network->kv_heads * network->head_size;
    parts->attention = (layers + network->decoder_layers) * (linear(hidden, queries + 2 * keys, network->qkv_bias) +
                                                             linear(queries, hidden, network->out_bias));

    int64_t expert = (1 + network->gated) * linear(hidden, network->mlp, network->mlp_bias) +
                     linear(network->mlp, hidden, network->mlp_bias);
    int64_t router = network->experts > 1 ? hidden * network->experts : 0;
    parts->mlp = layers * (network->experts * expert + router);
    parts->active_mlp = layers * (network->active_experts * expert + router);

    /* Each stack of layers has one more, at its start or its end. */
    int64_t per_layer = network->shared_norm ? 1 : network->sandwich_norms ? 4 : 2;
    int64_t stacks = network->decoder_layers ? 2 : 1;
    parts->norms = (layers * per_layer + network->decoder_layers + stacks) * norm(network, hidden) +
                   layers * 2 * network->qk_norm * norm(network, network->head_size);
    parts->embeddings = stacks * network->position_buckets * network->heads;
}

static void count_ends(const struct network *network, struct network_parts *parts) {
    int64_t hidden = network->hidden;
    if (network->kind == NETWORK_VISION_TRANSFORMER)
        parts->embeddings += linear(network->channels * network->patch_size * network->patch_size, hidden, true) +
                             (network_image_tokens(network) + 1) * hidden;
    else
        parts->embeddings += (network->vocabulary + network->positions + network->token_types) * hidden;

    parts->head = network->labels ? linear(hidden, network->labels, network->kind != NETWORK_DECODER)
                                  : linear(hidden, network->vocabulary, network->head_bias);
    if (network->kind == NETWORK_ENCODER)
        parts->head += linear(hidden, hidden, true) + (network->labels ? 0 : norm(network, hidden));
}

struct network_parts network_count(const struct network *network) {
    struct network_parts parts = {0};
    if (network->kind == NETWORK_RESNET) {
        count_resnet(network, &parts);
    } else {
        count_layers(network, &parts);
        count_ends(network, &parts);
    }
    int64_t shared = network->tied && !network->labels ? network->vocabulary * network->hidden : 0;
    parts.total = parts.embeddings + parts.attention + parts.mlp + parts.norms + parts.head - shared;
    return parts;
}
