/* A config.json overrides its family's defaults. Families name the same thing differently, so a field has many keys. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/json_reader.h"
#include "base/numbers.h"
#include "base/text.h"
#include "model_config/model_config.h"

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

/* Returns the member for the first of the keys that is there and not null, or else a null. */
static const struct json_value *look_up(const struct json_value *json, const char *keys) {
    static const struct json_value absent = {JSON_NULL, .text = ""};
    for (size_t length; (length = strcspn(keys, " ")); keys += length + (keys[length] == ' ')) {
        array_each(member, json) {
            if (strlen(member->key) == length && memcmp(member->key, keys, length) == 0 && member->type != JSON_NULL)
                return member;
        }
    }
    return &absent;
}

static int check_number(const char *name, const char *key, const struct json_value *value, int64_t min, int64_t max,
                        struct error *err) {
    if (value->type != JSON_INTEGER || value->integer < min || value->integer > max)
        return error_set(err, "%s: %s must be a whole number from %ld to %ld", name, key, min, max);
    return 0;
}

static int read_number(const char *name, const struct json_value *value, int64_t min, int64_t max, int64_t *number,
                       struct error *err) {
    if (value->type == JSON_NULL)
        return 0;
    *number = value->integer;
    return check_number(name, value->key, value, min, max, err);
}

static int read_stages(const char *name, const struct json_value *list, int64_t max, int64_t *stages,
                       struct error *err) {
    if (list->type != JSON_NULL && (list->type != JSON_ARRAY || list->count != RESNET_STAGES))
        return error_set(err, "%s: %s must list %d stages", name, list->key, RESNET_STAGES);
    array_each(stage, list) {
        if (check_number(name, list->key, stage, 1, max, err) < 0)
            return -1;
        *stages++ = stage->integer;
    }
    return 0;
}

static void read_switches(const struct json_value *json, struct model_config *config) {
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const struct json_value *value = look_up(json, switches[i].keys);
        if (value->type != JSON_NULL)
            *((bool *)config + switches[i].offset) = value->number > 0;
    }
    const char *activation = look_up(json, "hidden_act activation_function activation feed_forward_proj")->text;
    config->gated |= text_starts_with(activation, "gated-");
    if (*activation)
        config->activation = text_contains_any(activation, "gelu_new gelu_fast gated-gelu") ? ACTIVATION_GELU_NEW
                             : strstr(activation, "relu")                                   ? ACTIVATION_KEEPS_OUTPUT
                                                                                            : ACTIVATION_KEEPS_INPUT;
    config->bottleneck &= strcmp(look_up(json, "layer_type")->text, "basic") != 0;
}

/* Two labels are the default, and then a config does not list them. */
static int read_labels(const char *name, const struct json_value *json, struct model_config *config,
                       struct error *err) {
    const struct json_value *classes = look_up(json, "architectures"), *labels = look_up(json, "id2label");
    const char *class = classes->type == JSON_ARRAY && classes->count ? classes->items->text : "";
    bool classifies = text_contains_any(class, "Classification QuestionAnswering MultipleChoice");
    if (!classifies && !config->labels)
        return 0;
    if (classifies || labels->type == JSON_OBJECT)
        config->labels = labels->type == JSON_OBJECT ? MAX(1, (int64_t)labels->count) : 2;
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

static int read_config(const char *name, const struct json_value *json, struct model_config *config,
                       struct error *err) {
    if (json->type != JSON_OBJECT)
        return error_set(err, "%s is not a Hugging Face config.json: it holds no JSON object", name);

    /* A multimodal model has several configs, and only the language model's is read. */
    const struct json_value *text_config = look_up(json, "text_config");
    bool is_part = text_config->type == JSON_OBJECT;
    json = is_part ? text_config : json;

    const char *type = look_up(json, "model_type")->text;
    const struct model_config *known = model_family(type), *family = known ?: model_family("llama");
    if (!known && *type &&
        look_up(json, "rms_norm_eps rope_theta rope_parameters num_key_value_heads")->type == JSON_NULL)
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

    /* A sliding window that is null or switched off overrides the family's default. */
    array_each(member, json) {
        bool is_false = member->type == JSON_BOOL && !member->number;
        if ((strcmp(member->key, "sliding_window") == 0 && member->type == JSON_NULL) ||
            (strcmp(member->key, "use_sliding_window") == 0 && is_false))
            config->window = 0;
    }

    if (config->kind != MODEL_RESNET)
        return complete_transformer(name, family, config, err);
    if (read_stages(name, look_up(json, "depths"), MAX_LAYERS / RESNET_STAGES, config->depths, err) < 0)
        return -1;
    return read_stages(name, look_up(json, "hidden_sizes"), MAX_WIDTH, config->widths, err);
}

int model_parse(const char *name, const char *text, struct model_config *config, struct error *err) {
    enum { MAX_BRACKETS = 10000 }; /* json_parse recurses as deep as the text nests */
    size_t brackets = 0;
    for (const char *at = text; (at = strpbrk(at, "[{")); at++)
        if (++brackets > MAX_BRACKETS)
            return error_set(err, "%s is not a Hugging Face config.json: it has over %d lists and objects", name,
                             MAX_BRACKETS);

    struct arena arena = {0};
    const struct json_value *json = json_parse(&arena, name, text, err);
    int rc = json ? read_config(name, json, config, err) : -1;
    arena_free(&arena);
    if (rc == 0 && model_count(config).total > MAX_TRILLIONS * INT64_C(1000000000000))
        return error_set(err, "%s: over the limit of %d trillion parameters", name, MAX_TRILLIONS);
    return rc;
}
