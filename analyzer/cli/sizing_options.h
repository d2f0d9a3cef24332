/* The options that say how a MODEL is run, and on what: shared by `optimize batch-size` and `optimize checkpoint`. */
#pragma once

#include "cli/options.h"
#include "tune/sizing/report.h"

/* Zeroed, none was given. */
struct sizing_request {
    size_t batch, seq_len, image_size, labels, lora_rank, weight_bits;
    const struct optimizer *optimizer;
    bool amp, checkpointing, inference;
    const char *gpu;
    int64_t capacity_bytes;
};

option_parser option_capacity;    /* int64_t */
option_parser option_optimizer;   /* const struct optimizer * */
option_parser option_weight_bits; /* size_t */

/* Rows for a command whose request has a `struct sizing_request sizing`, and whose FIELD gives a field's offset. */
// clang-format off
#define SIZING_OPTIONS \
    {"gpu", "N", "fit what is free on this GPU, numbered as by\nnvidia-smi (default 0)", option_text, FIELD(sizing.gpu)}, \
    {"gpu-memory", "SIZE", "fit this much instead, such as 80G; needs no GPU", option_capacity, FIELD(sizing.capacity_bytes)}, \
    {"seq-len", "N", "tokens in a sample (default 512)", option_count, FIELD(sizing.seq_len)}, \
    {"image-size", "N", "pixels along an image's side (default 224)", option_count, FIELD(sizing.image_size)}, \
    {"labels", "N", "a classifier's head with N classes, instead of\na head over the vocabulary", option_count, FIELD(sizing.labels)}, \
    {"amp", NULL, "run under torch.autocast, in BF16 or FP16", option_flag, FIELD(sizing.amp)}, \
    {"optimizer", "NAME", "adamw (the default), adamw-fused, adamw-8bit,\nadam, adafactor, sgd or sgd-momentum", option_optimizer, FIELD(sizing.optimizer)}, \
    {"lora", "RANK", "train only adapters, on every linear layer", option_count, FIELD(sizing.lora_rank)}, \
    {"weight-bits", "N", "32 (the default), 16, 8 or 4", option_weight_bits, FIELD(sizing.weight_bits)}
// clang-format on

#define MODEL_HELP "A MODEL is a size (125M, 1.3B), a Hugging Face config.json, or one of\n" MODEL_NAMES

/* Whether any of the options was given. */
bool sizing_is_requested(const struct sizing_request *request);

/* Fills in the sizing, which must then not move. The GPU's name goes in the arena. */
int sizing_prepare(const struct sizing_request *request, const char *model, struct sizing *sizing, struct arena *arena,
                   struct error *err);
