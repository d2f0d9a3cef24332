/* What each model_type's code is like, and the defaults of its config class. Adding one means adding a row. */
#include "model_config/model_config.h"

#include "base/array.h"

// clang-format off
#define BASE_SIZE .layers = 12, .hidden = 768, .heads = 12
#define BIASED .qkv_bias = true, .out_bias = true, .mlp_bias = true
#define DROPOUTS .embedding_dropout = true, .attention_dropout = true, .residual_dropout = true
#define LIKE_LLAMA .gated = true, .rms_norm = true, .rotary = true, .caches = true
#define LIKE_BERT .kind = MODEL_ENCODER, BASE_SIZE, BIASED, DROPOUTS, .mlp = 3072, .positions = 512, \
                  .norms_after = true, .head_bias = true, .tied = true


static const struct model_config families[] = {
    {.family = "gpt2", BASE_SIZE, BIASED, DROPOUTS, .vocabulary = 50257, .positions = 1024,
     .activation = ACTIVATION_GELU_NEW, .fused_qkv = true, .tied = true, .caches = true},
    {.family = "opt", BASE_SIZE, BIASED, .mlp = 3072, .vocabulary = 50272, .positions = 2048,
     .activation = ACTIVATION_KEEPS_OUTPUT, .residual_dropout = true, .tied = true, .caches = true},
    {.family = "gpt_neox", BIASED, .vocabulary = 50432, .rotary = true, .fused_qkv = true, .parallel = true,
     .caches = true},
    {.family = "llama", LIKE_LLAMA, .vocabulary = 32000},
    {.family = "mistral", LIKE_LLAMA, .vocabulary = 32000, .kv_heads = 8, .window = 4096},
    {.family = "qwen2", LIKE_LLAMA, .vocabulary = 151936, .qkv_bias = true},
    {.family = "qwen3", LIKE_LLAMA, .vocabulary = 151936, .head_size = 128, .qk_norm = true},
    {.family = "gemma", LIKE_LLAMA, .vocabulary = 256000, .head_size = 256, .tied = true},
    {.family = "gemma2", LIKE_LLAMA, .approximate = true, .vocabulary = 256000, .head_size = 256,
     .sandwich_norms = true, .tied = true},
    {.family = "gemma3_text", LIKE_LLAMA, .approximate = true, .vocabulary = 262208, .head_size = 256,
     .sandwich_norms = true, .qk_norm = true, .tied = true},
    {.family = "phi", BIASED, .vocabulary = 51200, .activation = ACTIVATION_GELU_NEW, .rotary = true, .parallel = true,
     .shared_norm = true, .head_bias = true, .caches = true},
    {.family = "phi3", LIKE_LLAMA, .vocabulary = 32064, .fused_qkv = true},
    {.family = "bert", LIKE_BERT, .vocabulary = 30522, .token_types = 2},
    {.family = "distilbert", LIKE_BERT, .vocabulary = 30522},
    {.family = "roberta", LIKE_BERT, .vocabulary = 50265, .token_types = 2},
    {.family = "xlm-roberta", LIKE_BERT, .vocabulary = 30522, .token_types = 2},
    {.family = "t5", .kind = MODEL_ENCODER_DECODER, DROPOUTS, .layers = 6, .hidden = 512, .heads = 8, .mlp = 2048,
     .head_size = 64, .vocabulary = 32128, .position_buckets = 32, .rms_norm = true, .caches = true,
     .activation = ACTIVATION_KEEPS_OUTPUT, .tied = true},
    {.family = "vit", .kind = MODEL_VISION_TRANSFORMER, BASE_SIZE, BIASED, .mlp = 3072, .image_size = 224,
     .patch_size = 16, .channels = 3, .labels = 1000},
    {.family = "resnet", .kind = MODEL_RESNET, .hidden = 64, .depths = {3, 4, 6, 3}, .widths = {256, 512, 1024, 2048},
     .bottleneck = true, .image_size = 224, .channels = 3, .labels = 1000},
};
// clang-format on

const struct model_config *model_family(const char *model_type) {
    return array_find(row, array_of(families), strcmp(row->family, model_type) == 0);
}
