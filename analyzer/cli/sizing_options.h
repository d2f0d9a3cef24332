/* The options that say how a MODEL is run, and on what: shared by `optimize batch-size` and `optimize checkpoint`. */
#pragma once

#include "cli/command.h"
#include "tune/sizing/report.h"

option_parser option_capacity;    /* int64_t */
option_parser option_optimizer;   /* const struct optimizer * */
option_parser option_weight_bits; /* size_t */

/* Rows for a command whose `options` are a `struct sizing_request`. */
// clang-format off
#define SIZING_OPTIONS \
    {"gpu", "N", "fit what is free on this GPU, numbered as by\nnvidia-smi (default 0)", option_text, .field = &options.gpu}, \
    {"gpu-memory", "SIZE", "fit this much instead, such as 80G; needs no GPU", option_capacity, .field = &options.capacity_bytes}, \
    {"seq-len", "N", "tokens in a sample (default 512)", option_count, .field = &options.seq_len}, \
    {"image-size", "N", "pixels along an image's side (default 224)", option_count, .field = &options.image_size}, \
    {"labels", "N", "a classifier's head with N classes, instead of\na head over the vocabulary", option_count, .field = &options.labels}, \
    {"amp", NULL, "run under torch.autocast, in BF16 or FP16", option_flag, .field = &options.amp}, \
    {"optimizer", "NAME", "adamw (the default), adamw-fused, adamw-8bit,\nadam, adafactor, sgd or sgd-momentum", option_optimizer, .field = &options.optimizer}, \
    {"lora", "RANK", "train only adapters, on every linear layer", option_count, .field = &options.lora_rank}, \
    {"weight-bits", "N", "32 (the default), 16, 8 or 4", option_weight_bits, .field = &options.weight_bits}
// clang-format on

#define MODEL_HELP "A MODEL is a size (125M, 1.3B), a Hugging Face config.json, or one of\n" MODEL_NAMES
