/* Estimates a model's GPU memory under PyTorch by simulating its steps: every tensor is made and freed in PyTorch's
 * order, and then placed as its caching allocator would. The cost grows with the number of layers, not with their
 * size. */
#pragma once

#include "model_config/model_config.h"

enum { MAX_BATCH = 1 << 16, MAX_SEQ_LEN = 1 << 20, MAX_TOKENS = 1 << 26, MAX_LORA_RANK = 1 << 12 };

/* What the driver and the libraries hold outside PyTorch's allocator. It varies with the GPU; this is an allowance. */
#define CONTEXT_BYTES (INT64_C(600) << 20)

struct optimizer {
    const char *name;
    int states;      /* tensors like each parameter */
    int state_size;  /* bytes for each of their elements; 0 for the parameter's own */
    bool copies_all; /* its step makes a temporary for every parameter at once */
    bool factored;   /* it keeps almost no state, but makes temporaries for one parameter at a time */
};

/* Returns NULL if no optimizer has that name. */
const struct optimizer *optimizer_named(const char *name);
#define OPTIMIZER_NAMES "adamw, adamw-fused, adamw-8bit, adam, adafactor, sgd or sgd-momentum"

struct model_setup {
    const struct model_config *config;
    const struct optimizer *optimizer;
    int64_t seq_len;      /* not used for images */
    int64_t weight_bits;  /* 32 or 16; or 8 or 4 for the layers' matrices, with the rest in 16 */
    int64_t lora_rank;    /* above 0, only adapters on the layers' matrices are trained */
    int64_t checkpointed; /* how many of the blocks, from the first */
    bool amp, inference;
    bool keeps_outputs; /* the loop keeps the last step's outputs and gradients, as one that accumulates them does */
};

/* The temporaries are cuBLAS's workspaces, the optimiser's, and autocast's copies of the weights. */
enum memory_part { PART_WEIGHTS, PART_GRADIENTS, PART_OPTIMIZER, PART_ACTIVATIONS, PART_TEMPORARIES, PART_COUNT };

struct footprint {
    int64_t allocated_bytes; /* torch.cuda.max_memory_allocated() */
    int64_t reserved_bytes;  /* torch.cuda.max_memory_reserved() */
    int64_t needed_bytes;    /* that and the context. It fits if this is within the capacity. */
    int64_t at_peak_bytes[PART_COUNT], most_bytes[PART_COUNT];
    int64_t largest_tensor_bytes, trained_parameters;
    double recomputed_share; /* arithmetic that checkpointing adds, over that of a step without it */
};

/* Refuses a setup that the model cannot run, or that is past the limits. The functions below need one that has
 * passed. */
int model_setup_check(const struct model_setup *setup, int64_t batch, struct error *err);

/* Returns how many blocks can be checkpointed. */
int64_t model_setup_blocks(const struct model_setup *setup);

/* The capacity matters because the allocator gives back its cache before it fails. */
struct footprint footprint_of(const struct model_setup *setup, int64_t batch, int64_t capacity_bytes);

/* Returns a batch that fits while the next does not, or the limit on batches. Returns 0 if not even one sample fits. */
int64_t largest_batch(const struct model_setup *setup, int64_t capacity_bytes);

struct batch_sizes {
    int64_t largest, recommended, safe; /* 0 where there is none */
    bool is_tight;                      /* even a batch of 1 exceeds the recommended share */
};

/* These are shares of the capacity. The safe batch stays within its share even with `keeps_outputs`. Both also leave
 * room for the largest tensor once more, since a small block that is placed otherwise than in the simulation can pin a
 * segment of that size. */
#define RECOMMENDED_SHARE 0.9
#define SAFE_SHARE 0.85

struct batch_sizes batch_sizes_for(const struct model_setup *setup, int64_t capacity_bytes);
