/* Finds the model that the user gave as a name, a size or a file. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/array.h"
#include "base/inputs.h"
#include "base/text.h"
#include "model_config/model_config.h"

enum { MAX_CONFIG_MIB = 8 };

#define SHAPE(type, layers, hidden, heads, mlp, ...)                                               \
    "{\"model_type\": \"" type "\", \"num_hidden_layers\": " #layers ", \"hidden_size\": " #hidden \
    ", \"n_head\": " #heads ", \"intermediate_size\": " #mlp __VA_OPT__(", ") __VA_ARGS__ "}"

/* The dimensions in each model's published config.json. Llama is Llama 2, and Phi-3 is the mini one. */
static const struct named_model {
    const char *name, *json;
} named_models[] = {
    {"gpt2", SHAPE("gpt2", 12, 768, 12, 3072)},
    {"gpt2-medium", SHAPE("gpt2", 24, 1024, 16, 4096)},
    {"gpt2-large", SHAPE("gpt2", 36, 1280, 20, 5120)},
    {"gpt2-xl", SHAPE("gpt2", 48, 1600, 25, 6400)},
    {"llama-7b", SHAPE("llama", 32, 4096, 32, 11008)},
    {"llama-13b", SHAPE("llama", 40, 5120, 40, 13824)},
    {"llama-70b", SHAPE("llama", 80, 8192, 64, 28672, "\"num_key_value_heads\": 8")},
    {"mistral-7b", SHAPE("mistral", 32, 4096, 32, 14336)},
    {"phi-2", SHAPE("phi", 32, 2560, 32, 10240, "\"resid_pdrop\": 0.1")},
    {"phi-3", SHAPE("phi3", 32, 3072, 32, 8192, "\"sliding_window\": 2047")},
    {"bert-base", SHAPE("bert", 12, 768, 12, 3072)},
    {"bert-large", SHAPE("bert", 24, 1024, 16, 4096)},
    {"t5-small", SHAPE("t5", 6, 512, 8, 2048)},
    {"t5-base", SHAPE("t5", 12, 768, 12, 3072)},
    {"t5-large", SHAPE("t5", 24, 1024, 16, 4096)},
    {"vit-base", SHAPE("vit", 12, 768, 12, 3072)},
    {"vit-large", SHAPE("vit", 24, 1024, 16, 4096)},
    {"resnet50", "{\"model_type\": \"resnet\", \"depths\": [3, 4, 6, 3]}"},
    {"resnet101", "{\"model_type\": \"resnet\", \"depths\": [3, 4, 23, 3]}"},
};

/* The typical depth of a decoder of each size, from GPT-3 and then from Llama. */
static const struct {
    double below;
    const char *like;
    int64_t layers;
} typical_shapes[] = {
    {50e6, "gpt2", 6},       {250e6, "gpt2", 12},         {2e9, "gpt2", 24},      {3e9, "gpt2", 32},
    {10e9, "llama-7b", 32},  {20e9, "llama-7b", 40},      {50e9, "llama-7b", 60}, {120e9, "llama-7b", 80},
    {300e9, "llama-7b", 96}, {INFINITY, "llama-7b", 126},
};

static const struct named_model *find_named(const char *name) {
    return array_find(model, array_of(named_models), strcasecmp(model->name, name) == 0);
}

/* Reads a count of parameters such as "1.3B". Returns NAN for any other text. */
static double parse_size(const char *text) {
    size_t digits = strspn(text, "0123456789.");
    char *unit;
    double number = strtod(text, &unit);
    if (!digits || unit != text + digits)
        return NAN;
    return number * (!strcasecmp(unit, "M") ? 1e6 : !strcasecmp(unit, "B") ? 1e9 : !strcasecmp(unit, "T") ? 1e12 : NAN);
}

/* Adds heads until the parameter count is nearest the size, and then adjusts the MLP's width for the rest. */
static int from_size(const char *text, double size, struct model_config *config, struct error *err) {
    if (size < 10e6 || size > 2e12)
        return error_set(err, "a size must be from 10M to 2T parameters, not %s; or give a config.json", text);
    size_t row = 0;
    while (size >= typical_shapes[row].below)
        row++;
    if (model_find(typical_shapes[row].like, config, err) < 0)
        return -1;
    snprintf(config->name, sizeof config->name, "%s", text);
    config->layers = typical_shapes[row].layers;
    config->positions = 0; /* so that a sequence may be of any length */

    struct model_config wider = *config;
    double mlp_ratio = (double)config->mlp / (double)config->hidden, error = INFINITY;
    for (wider.heads = 1;; wider.heads++) {
        wider.kv_heads = wider.heads;
        wider.hidden = wider.heads * wider.head_size;
        wider.mlp = llround(mlp_ratio * (double)wider.hidden);
        double next_error = size - (double)model_count(&wider).total;
        if (fabs(next_error) >= fabs(error))
            break;
        *config = wider, error = next_error;
    }
    double units = error / (double)model_count(config).mlp * (double)config->mlp;
    config->mlp = MAX(config->hidden, 8 * llround(((double)config->mlp + units) / 8));
    return 0;
}

static int from_file(const char *path, struct model_config *config, struct error *err) {
    inputs_add(path);
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(err, "cannot read %s: %m", path);
    size_t limit = (size_t)MAX_CONFIG_MIB << 20;
    char *json = xcalloc(limit + 1, 1);
    size_t size = fread(json, 1, limit, file);
    int rc = ferror(file)    ? error_set(err, "cannot read %s: %m", path)
             : size == limit ? error_set(err, "%s is over the limit of %d MiB for a config.json", path, MAX_CONFIG_MIB)
                             : model_parse(path, json, config, err);
    free(json);
    fclose(file);
    return rc;
}

int model_find(const char *model, struct model_config *config, struct error *err) {
    const struct named_model *known = find_named(model);
    if (known)
        return model_parse(known->name, known->json, config, err);
    if (!isnan(parse_size(model)))
        return from_size(model, parse_size(model), config, err);

    struct arena arena = {0};
    struct stat status;
    int rc;
    if (stat(model, &status) == 0) {
        rc = from_file(S_ISDIR(status.st_mode) ? arena_printf(&arena, "%s/config.json", model) : model, config, err);
    } else {
        const char *names = named_models[0].name;
        for (size_t i = 1; i < COUNT_OF(named_models); i++)
            names = arena_printf(&arena, "%s, %s", names, named_models[i].name);
        rc = error_set(err, "'%s' is not a file, a size such as 1.3B, or one of %s", model, names);
    }
    arena_free(&arena);
    return rc;
}

bool model_is_meant(const char *model) {
    char json[PATH_MAX];
    snprintf(json, sizeof json, "%s/config.json", model);
    if (find_named(model) || !isnan(parse_size(model)) || access(json, F_OK) == 0)
        return true;
    struct stat status;
    if (stat(model, &status) < 0)
        return !text_contains_any(model, ".zst .json .sqlite .nsys-rep .d / trace") || strstr(model, "config");

    /* A Kineto trace is JSON too, so the content decides. */
    struct model_config config;
    return S_ISREG(status.st_mode) &&
           (strcmp(basename(model), "config.json") == 0 || from_file(model, &config, &(struct error){0}) == 0);
}
