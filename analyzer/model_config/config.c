/* A config.json overrides its family's defaults. Families name the same thing differently, so a field has many keys. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/numbers.h"
#include "base/text.h"
#include "model_config/families.h"

enum { MAX_LAYERS = 1000, MAX_HEADS = 1 << 12, MAX_WIDTH = 1 << 18, MAX_ROWS = 1 << 24, MAX_EXPERTS = 1 << 12 };
enum { MAX_TRILLIONS = 10 };

#define AT(field) offsetof(struct network, field)

static const struct dimension {
    size_t offset;
    int64_t min, max;
    const char *keys;
} dimensions[] = {
    {AT(layers), 1, MAX_LAYERS, "num_hidden_layers n_layer n_layers num_layers"},
    {AT(decoder_layers), 1, MAX_LAYERS, "num_decoder_layers"},
    {AT(hidden), 1, MAX_WIDTH, "hidden_size n_embd d_model dim embedding_size"},
    {AT(heads), 1, MAX_HEADS, "num_attention_heads n_head n_heads num_heads"},
    {AT(kv_heads), 1, MAX_HEADS, "num_key_value_heads"},
    {AT(head_size), 1, MAX_HEADS, "head_dim d_kv"},
    {AT(mlp), 1, MAX_WIDTH, "moe_intermediate_size intermediate_size n_inner d_ff ffn_dim hidden_dim"},
    {AT(experts), 0, MAX_EXPERTS, "num_local_experts num_experts n_routed_experts"},
    {AT(active_experts), 0, MAX_EXPERTS, "num_experts_per_tok"},
    {AT(vocabulary), 1, MAX_ROWS, "vocab_size"},
    {AT(token_types), 0, MAX_WIDTH, "type_vocab_size"},
    {AT(position_buckets), 1, MAX_WIDTH, "relative_attention_num_buckets"},
    {AT(positions), 1, INT32_MAX, "n_positions max_position_embeddings"},
    {AT(window), 0, INT32_MAX, "sliding_window"},
    {AT(image_size), 1, MAX_HEADS, "image_size"},
    {AT(patch_size), 1, MAX_HEADS, "patch_size"},
    {AT(channels), 1, MAX_HEADS, "num_channels"},
};

/* A probability counts as true if it is above 0. */
static const struct {
    size_t offset;
    const char *keys;
} switches[] = {
    {AT(tied), "tie_word_embeddings"},
    {AT(caches), "use_cache"},
    {AT(qkv_bias), "attention_bias qkv_bias enable_bias"},
    {AT(out_bias), "attention_bias enable_bias"},
    {AT(mlp_bias), "mlp_bias enable_bias"},
    {AT(parallel), "use_parallel_residual"},
    {AT(embedding_dropout), "embd_pdrop hidden_dropout_prob hidden_dropout dropout_rate"},
    {AT(attention_dropout), "attn_pdrop attention_probs_dropout_prob attention_dropout dropout_rate"},
    {AT(residual_dropout), "resid_pdrop hidden_dropout_prob hidden_dropout dropout_rate dropout"},
};

struct entry {
    const char *key;
    yajl_val value; /* NULL if there is none */
};

/* The entry for the first of the keys that is there and not null. */
static struct entry look_up(yajl_val config, const char *keys) {
    for (size_t length; (length = strcspn(keys, " ")); keys += length + (keys[length] == ' '))
        for (size_t i = 0; i < config->u.object.len; i++) {
            struct entry entry = {config->u.object.keys[i], config->u.object.values[i]};
            if (strlen(entry.key) == length && memcmp(entry.key, keys, length) == 0 && !YAJL_IS_NULL(entry.value))
                return entry;
        }
    return (struct entry){0};
}

static const char *text_at(yajl_val config, const char *keys) {
    yajl_val value = look_up(config, keys).value;
    return YAJL_IS_STRING(value) ? value->u.string : "";
}

static int read_number(const char *name, struct entry entry, int64_t min, int64_t max, int64_t *number,
                       struct error *err) {
    if (!entry.value)
        return 0;
    if (!YAJL_IS_INTEGER(entry.value) || entry.value->u.number.i < min || entry.value->u.number.i > max)
        return error_set(err, "%s: %s must be a whole number from %ld to %ld", name, entry.key, min, max);
    *number = entry.value->u.number.i;
    return 0;
}

static int read_stages(const char *name, struct entry entry, int64_t max, int64_t *stages, struct error *err) {
    if (!entry.value)
        return 0;
    if (!YAJL_IS_ARRAY(entry.value) || entry.value->u.array.len != RESNET_STAGES)
        return error_set(err, "%s: %s must list %d stages", name, entry.key, RESNET_STAGES);
    for (int i = 0; i < RESNET_STAGES; i++)
        if (read_number(name, (struct entry){entry.key, entry.value->u.array.values[i]}, 1, max, &stages[i], err) < 0)
            return -1;
    return 0;
}

static void read_switches(yajl_val config, struct network *network) {
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        yajl_val value = look_up(config, switches[i].keys).value;
        if (value)
            *((bool *)network + switches[i].offset) =
                YAJL_IS_NUMBER(value) ? value->u.number.d > 0 : YAJL_IS_TRUE(value);
    }
    const char *activation = text_at(config, "hidden_act activation_function activation feed_forward_proj");
    network->gated |= text_starts_with(activation, "gated-");
    if (*activation)
        network->activation = text_contains_any(activation, "gelu_new gelu_fast gated-gelu") ? ACTIVATION_GELU_NEW
                              : strstr(activation, "relu")                                   ? ACTIVATION_KEEPS_OUTPUT
                                                                                             : ACTIVATION_KEEPS_INPUT;
    network->bottleneck &= strcmp(text_at(config, "layer_type"), "basic") != 0;
}

/* Two labels are the default, and then a config does not list them. */
static int read_labels(const char *name, yajl_val config, struct network *network, struct error *err) {
    yajl_val classes = look_up(config, "architectures").value, labels = look_up(config, "id2label").value;
    const char *class =
        YAJL_IS_ARRAY(classes) && classes->u.array.len ? YAJL_GET_STRING(*classes->u.array.values) : NULL;
    bool classifies = class && text_contains_any(class, "Classification QuestionAnswering MultipleChoice");
    if (!classifies && !network->labels)
        return 0;
    if (classifies || YAJL_IS_OBJECT(labels))
        network->labels = YAJL_IS_OBJECT(labels) ? MAX(1, (int64_t)labels->u.object.len) : 2;
    return read_number(name, look_up(config, "num_labels"), 1, MAX_ROWS, &network->labels, err);
}

static int complete_transformer(const char *name, const struct network *family, struct network *network,
                                struct error *err) {
    const char *missing = !network->layers                  ? "num_hidden_layers"
                          : !network->hidden                ? "hidden_size"
                          : !network->heads                 ? "num_attention_heads"
                          : !network->mlp && network->gated ? "intermediate_size"
                                                            : NULL;
    if (missing)
        return error_set(err, "%s has no %s; is it a Hugging Face config.json?", name, missing);
    if (!network->head_size && network->hidden % network->heads)
        return error_set(err, "%s: a width of %ld cannot be split into %ld heads", name, network->hidden,
                         network->heads);
    network->head_size = network->head_size ?: network->hidden / network->heads;
    network->kv_heads = network->kv_heads ?: network->heads;
    if (network->heads % network->kv_heads)
        return error_set(err, "%s: num_key_value_heads (%ld) must divide the number of heads (%ld)", name,
                         network->kv_heads, network->heads);
    if (network->kind == NETWORK_VISION_TRANSFORMER && network->patch_size > network->image_size)
        return error_set(err, "%s: patch_size is larger than image_size", name);

    network->mlp = network->mlp ?: 4 * network->hidden;
    network->experts = network->experts ?: 1;
    network->active_experts = MIN(network->active_experts ?: 1, network->experts);
    network->approximate |= network->experts > 1;
    network->decoder_layers = network->kind == NETWORK_ENCODER_DECODER ? network->decoder_layers ?: network->layers : 0;
    network->positions = family->positions ? network->positions : 0;
    network->caches &= family->caches;
    return 0;
}

static int read_config(const char *name, yajl_val config, struct network *network, struct error *err) {
    if (!YAJL_IS_OBJECT(config))
        return error_set(err, "%s is not a Hugging Face config.json: it holds no JSON object", name);

    /* Of a model with several towers, only the language model is described. */
    yajl_val text_config = look_up(config, "text_config").value;
    bool is_part = YAJL_IS_OBJECT(text_config);
    config = is_part ? text_config : config;

    const char *type = text_at(config, "model_type");
    const struct network *known = network_family(type), *family = known ?: network_family("llama");
    if (!known && *type && !look_up(config, "rms_norm_eps rope_theta rope_parameters num_key_value_heads").value)
        return error_set(err, "%s: model_type '%.40s' is not known, and is not like Llama; give a size such as 350M",
                         name, type);
    *network = *family;
    network->approximate |= !known || is_part;
    snprintf(network->name, sizeof network->name, "%s",
             name + strlen(name) - MIN(strlen(name), sizeof network->name - 1));

    for (const struct dimension *field = dimensions; field < dimensions + COUNT_OF(dimensions); field++)
        if (read_number(name, look_up(config, field->keys), field->min, field->max,
                        (int64_t *)((char *)network + field->offset), err) < 0)
            return -1;
    read_switches(config, network);
    if (read_labels(name, config, network, err) < 0)
        return -1;

    /* A window that is null, or switched off, is none. */
    yajl_val windowed = look_up(config, "use_sliding_window").value;
    yajl_val window = yajl_tree_get(config, (const char *[]){"sliding_window", NULL}, yajl_t_any);
    if (YAJL_IS_NULL(window) || YAJL_IS_FALSE(windowed))
        network->window = 0;

    if (network->kind != NETWORK_RESNET)
        return complete_transformer(name, family, network, err);
    if (read_stages(name, look_up(config, "depths"), MAX_LAYERS / RESNET_STAGES, network->depths, err) < 0)
        return -1;
    return read_stages(name, look_up(config, "hidden_sizes"), MAX_WIDTH, network->widths, err);
}

int network_parse(const char *name, const char *json, struct network *network, struct error *err) {
    enum { MAX_BRACKETS = 10000 }; /* yajl frees a tree by recursion */
    size_t brackets = 0;
    for (const char *at = json; (at = strpbrk(at, "[{")); at++)
        if (++brackets > MAX_BRACKETS)
            return error_set(err, "%s is not a Hugging Face config.json: it has over %d lists and objects", name,
                             MAX_BRACKETS);

    char cause[128] = "";
    yajl_val config = yajl_tree_parse(json, cause, sizeof cause);
    int rc = config ? read_config(name, config, network, err)
                    : error_set(err, "%s: invalid JSON: %.*s", name, (int)strcspn(cause, "\n"), cause);
    yajl_tree_free(config);
    if (rc == 0 && network_count(network).total > MAX_TRILLIONS * INT64_C(1000000000000))
        return error_set(err, "%s: over the limit of %d trillion parameters", name, MAX_TRILLIONS);
    return rc;
}
