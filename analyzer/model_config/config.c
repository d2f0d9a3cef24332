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

#define AT(field) offsetof(struct model_config, field)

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
static struct entry look_up(yajl_val json, const char *keys) {
    for (size_t length; (length = strcspn(keys, " ")); keys += length + (keys[length] == ' '))
        for (size_t i = 0; i < json->u.object.len; i++) {
            struct entry entry = {json->u.object.keys[i], json->u.object.values[i]};
            if (strlen(entry.key) == length && memcmp(entry.key, keys, length) == 0 && !YAJL_IS_NULL(entry.value))
                return entry;
        }
    return (struct entry){0};
}

static const char *text_at(yajl_val json, const char *keys) {
    yajl_val value = look_up(json, keys).value;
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

static void read_switches(yajl_val json, struct model_config *config) {
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        yajl_val value = look_up(json, switches[i].keys).value;
        if (value)
            *((bool *)config + switches[i].offset) =
                YAJL_IS_NUMBER(value) ? value->u.number.d > 0 : YAJL_IS_TRUE(value);
    }
    const char *activation = text_at(json, "hidden_act activation_function activation feed_forward_proj");
    config->gated |= text_starts_with(activation, "gated-");
    if (*activation)
        config->activation = text_contains_any(activation, "gelu_new gelu_fast gated-gelu") ? ACTIVATION_GELU_NEW
                             : strstr(activation, "relu")                                   ? ACTIVATION_KEEPS_OUTPUT
                                                                                            : ACTIVATION_KEEPS_INPUT;
    config->bottleneck &= strcmp(text_at(json, "layer_type"), "basic") != 0;
}

/* Two labels are the default, and then a config does not list them. */
static int read_labels(const char *name, yajl_val json, struct model_config *config, struct error *err) {
    yajl_val classes = look_up(json, "architectures").value, labels = look_up(json, "id2label").value;
    const char *class =
        YAJL_IS_ARRAY(classes) && classes->u.array.len ? YAJL_GET_STRING(*classes->u.array.values) : NULL;
    bool classifies = class && text_contains_any(class, "Classification QuestionAnswering MultipleChoice");
    if (!classifies && !config->labels)
        return 0;
    if (classifies || YAJL_IS_OBJECT(labels))
        config->labels = YAJL_IS_OBJECT(labels) ? MAX(1, (int64_t)labels->u.object.len) : 2;
    return read_number(name, look_up(json, "num_labels"), 1, MAX_ROWS, &config->labels, err);
}

static int complete_transformer(const char *name, const struct model_config *family, struct model_config *config,
                                struct error *err) {
    const char *missing = !config->layers                 ? "num_hidden_layers"
                          : !config->hidden               ? "hidden_size"
                          : !config->heads                ? "num_attention_heads"
                          : !config->mlp && config->gated ? "intermediate_size"
                                                          : NULL;
    if (missing)
        return error_set(err, "%s has no %s; is it a Hugging Face config.json?", name, missing);
    if (!config->head_size && config->hidden % config->heads)
        return error_set(err, "%s: a width of %ld cannot be split into %ld heads", name, config->hidden, config->heads);
    config->head_size = config->head_size ?: config->hidden / config->heads;
    config->kv_heads = config->kv_heads ?: config->heads;
    if (config->heads % config->kv_heads)
        return error_set(err, "%s: num_key_value_heads (%ld) must divide the number of heads (%ld)", name,
                         config->kv_heads, config->heads);
    if (config->kind == MODEL_VISION_TRANSFORMER && config->patch_size > config->image_size)
        return error_set(err, "%s: patch_size is larger than image_size", name);

    config->mlp = config->mlp ?: 4 * config->hidden;
    config->experts = config->experts ?: 1;
    config->active_experts = MIN(config->active_experts ?: 1, config->experts);
    config->approximate |= config->experts > 1;
    config->decoder_layers = config->kind == MODEL_ENCODER_DECODER ? config->decoder_layers ?: config->layers : 0;
    config->positions = family->positions ? config->positions : 0;
    config->caches &= family->caches;
    return 0;
}

static int read_config(const char *name, yajl_val json, struct model_config *config, struct error *err) {
    if (!YAJL_IS_OBJECT(json))
        return error_set(err, "%s is not a Hugging Face config.json: it holds no JSON object", name);

    /* Of a model with several towers, only the language model is described. */
    yajl_val text_config = look_up(json, "text_config").value;
    bool is_part = YAJL_IS_OBJECT(text_config);
    json = is_part ? text_config : json;

    const char *type = text_at(json, "model_type");
    const struct model_config *known = model_family(type), *family = known ?: model_family("llama");
    if (!known && *type && !look_up(json, "rms_norm_eps rope_theta rope_parameters num_key_value_heads").value)
        return error_set(err, "%s: model_type '%.40s' is not known, and is not like Llama; give a size such as 350M",
                         name, type);
    *config = *family;
    config->approximate |= !known || is_part;
    snprintf(config->name, sizeof config->name, "%s", name + strlen(name) - MIN(strlen(name), sizeof config->name - 1));

    for (const struct dimension *field = dimensions; field < dimensions + COUNT_OF(dimensions); field++)
        if (read_number(name, look_up(json, field->keys), field->min, field->max,
                        (int64_t *)((char *)config + field->offset), err) < 0)
            return -1;
    read_switches(json, config);
    if (read_labels(name, json, config, err) < 0)
        return -1;

    /* A window that is null, or switched off, is none. */
    yajl_val windowed = look_up(json, "use_sliding_window").value;
    yajl_val window = yajl_tree_get(json, (const char *[]){"sliding_window", NULL}, yajl_t_any);
    if (YAJL_IS_NULL(window) || YAJL_IS_FALSE(windowed))
        config->window = 0;

    if (config->kind != MODEL_RESNET)
        return complete_transformer(name, family, config, err);
    if (read_stages(name, look_up(json, "depths"), MAX_LAYERS / RESNET_STAGES, config->depths, err) < 0)
        return -1;
    return read_stages(name, look_up(json, "hidden_sizes"), MAX_WIDTH, config->widths, err);
}

int model_parse(const char *name, const char *text, struct model_config *config, struct error *err) {
    enum { MAX_BRACKETS = 10000 }; /* yajl frees a tree by recursion */
    size_t brackets = 0;
    for (const char *at = text; (at = strpbrk(at, "[{")); at++)
        if (++brackets > MAX_BRACKETS)
            return error_set(err, "%s is not a Hugging Face config.json: it has over %d lists and objects", name,
                             MAX_BRACKETS);

    char cause[128] = "";
    yajl_val json = yajl_tree_parse(text, cause, sizeof cause);
    int rc = json ? read_config(name, json, config, err)
                  : error_set(err, "%s: invalid JSON: %.*s", name, (int)strcspn(cause, "\n"), cause);
    yajl_tree_free(json);
    if (rc == 0 && model_count(config).total > MAX_TRILLIONS * INT64_C(1000000000000))
        return error_set(err, "%s: over the limit of %d trillion parameters", name, MAX_TRILLIONS);
    return rc;
}
