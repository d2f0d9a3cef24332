/* A neural network's shape, as Hugging Face's transformers would build it from a name, a size or a config.json. This
 * folder uses only base/. A config is a plain value, and every dimension in it has been range-checked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum model_kind {
    MODEL_DECODER,
    MODEL_ENCODER,
    MODEL_ENCODER_DECODER,
    MODEL_VISION_TRANSFORMER,
    MODEL_RESNET,
};

/* Activations are grouped by the tensors that they save for backward. */
enum activation {
    ACTIVATION_KEEPS_INPUT,  /* gelu, silu */
    ACTIVATION_KEEPS_OUTPUT, /* relu */
    ACTIVATION_GELU_NEW,     /* written in Python, out of eight operators */
};

enum { RESNET_STAGES = 4 };

struct model_config {
    char name[96];
    const char *family; /* the model_type whose code it is taken to run */
    bool approximate;   /* the model only resembles that family */
    enum model_kind kind;

    int64_t layers, decoder_layers; /* the second is 0 except in an encoder-decoder */
    int64_t hidden, heads, kv_heads, head_size, mlp;
    int64_t experts, active_experts; /* MLPs in a layer, and those that a token goes through; 1 if it is dense */
    int64_t vocabulary, token_types, position_buckets;
    int64_t positions; /* learned ones, which limit the sequence; else 0 */
    int64_t window;    /* how far back attention looks; 0 for no limit */
    int64_t labels;    /* above 0, the head is a classifier, and not over the vocabulary */
    int64_t image_size, patch_size, channels;
    int64_t depths[RESNET_STAGES], widths[RESNET_STAGES]; /* `hidden` is the stem's width */

    enum activation activation;
    bool gated, rms_norm, qk_norm, rotary, fused_qkv, bottleneck;
    bool norms_after, sandwich_norms; /* with neither, a norm comes before each half of a layer */
    bool parallel, shared_norm;       /* attention and the MLP both read the layer's input; they share a norm */
    bool qkv_bias, out_bias, mlp_bias, head_bias, tied;
    bool embedding_dropout, attention_dropout, residual_dropout;
    bool caches; /* a forward pass returns its keys and values */
};

/* Counts of parameters. */
struct model_parts {
    int64_t embeddings; /* or an image model's stem */
    int64_t attention;  /* the query, key, value and output projections */
    int64_t mlp;        /* or a ResNet's convolutions */
    int64_t active_mlp; /* of those, what one token reads */
    int64_t norms;
    int64_t head;  /* includes a matrix that is tied to the embeddings */
    int64_t total; /* with a tied matrix counted once */
};

/* `model` is a name, a size such as 1.3B, a config.json or its folder. A name or size wins over a file so named. */
int model_find(const char *model, struct model_config *config, struct error *err);

/* Returns whether the argument looks like a model for model_find, and not like a script or a trace. */
bool model_is_meant(const char *model);

/* Parses the text of a config.json. Errors begin with `name`. */
int model_parse(const char *name, const char *text, struct model_config *config, struct error *err);

/* Returns a model_type's defaults, or NULL. A dimension of 0 must come from the config, or follow from the others. */
const struct model_config *model_family(const char *model_type);

struct model_parts model_count(const struct model_config *config);

/* These are the names that model_find knows, as --help lists them. */
#define MODEL_NAMES                                                               \
    "  gpt2, gpt2-medium, gpt2-large, gpt2-xl, llama-7b, llama-13b, llama-70b,\n" \
    "  mistral-7b, phi-2, phi-3, bert-base, bert-large, t5-small, t5-base,\n"     \
    "  t5-large, vit-base, vit-large, resnet50, resnet101\n"

static inline bool model_takes_images(const struct model_config *config) {
    return config->kind >= MODEL_VISION_TRANSFORMER;
}

/* A vision transformer's sequence: its patches and the class token. */
static inline int64_t model_image_tokens(const struct model_config *config) {
    int64_t side = config->image_size / config->patch_size;
    return side * side + 1;
}
