/* Checks a model's setup, and searches for the batches that fit. */
#include "base/numbers.h"
#include "tune/sizing/footprint.h"

/* Tensor cores work best on multiples of 8, but rounding a small batch would give up too much. */
enum { ROUND_BATCH = 8, MIN_ROUNDED_BATCH = 64 };

static int64_t tokens_in_sample(const struct model_setup *setup) {
    const struct model_config *config = setup->config;
    return config->kind == MODEL_RESNET ? 1 : model_takes_images(config) ? model_image_tokens(config) : setup->seq_len;
}

static int64_t batch_limit(const struct model_setup *setup) {
    return MIN(MAX_BATCH, MAX_TOKENS / tokens_in_sample(setup));
}

int model_setup_check(const struct model_setup *setup, int64_t batch, struct error *err) {
    const struct model_config *config = setup->config;
    if (tokens_in_sample(setup) > MAX_SEQ_LEN)
        return error_set(err, "a sequence of %ld tokens is over the limit of %d", tokens_in_sample(setup), MAX_SEQ_LEN);
    if (config->positions && setup->seq_len > config->positions)
        return error_set(err, "%s has %ld positions, so --seq-len cannot be %ld", config->name, config->positions,
                         setup->seq_len);
    if (batch > batch_limit(setup))
        return error_set(err, "a batch of %ld is over the limit of %ld", batch, batch_limit(setup));
    if (setup->lora_rank > MAX_LORA_RANK)
        return error_set(err, "a LoRA rank of %ld is over the limit of %d", setup->lora_rank, MAX_LORA_RANK);
    if (config->kind == MODEL_RESNET && (setup->lora_rank || setup->weight_bits < 16))
        return error_set(err, "LoRA and 4- and 8-bit weights are for linear layers, and %s is convolutional",
                         config->name);
    if (setup->weight_bits < 16 && !setup->lora_rank && !setup->inference)
        return error_set(err, "%ld-bit weights cannot be trained; add --lora 16 or --inference", setup->weight_bits);
    if (setup->inference && setup->checkpointed)
        return error_set(err, "inference has no backward pass, so there is nothing to checkpoint");
    return 0;
}

/* With a share below 1 there must be room for the largest tensor once more, too. */
static bool fits(const struct model_setup *setup, int64_t batch, int64_t capacity_bytes, double share) {
    int64_t limit_bytes = (int64_t)(share * (double)capacity_bytes);
    struct footprint footprint = footprint_of(setup, batch, limit_bytes);
    return footprint.needed_bytes <= limit_bytes &&
           (share == 1 || footprint.needed_bytes + footprint.largest_tensor_bytes <= capacity_bytes);
}

/* Returns the largest batch that fits, given that `low` fits or is 0, and that `high` does not. */
static int64_t bisect(const struct model_setup *setup, int64_t low, int64_t high, int64_t capacity_bytes,
                      double share) {
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(fits(setup, middle, capacity_bytes, share) ? &low : &high) = middle;
    }
    return low;
}

int64_t largest_batch(const struct model_setup *setup, int64_t capacity_bytes) {
    int64_t high = 1, limit = batch_limit(setup);
    while (high <= limit && fits(setup, high, capacity_bytes, 1))
        high *= 2;
    return bisect(setup, high / 2, MIN(high, limit + 1), capacity_bytes, 1);
}

/* Fragmentation can fail a batch where a larger one fits, so a rounded one is tried again. */
static int64_t round_batch_within(const struct model_setup *setup, int64_t most, int64_t capacity_bytes, double share) {
    int64_t batch = bisect(setup, 0, most + 1, capacity_bytes, share);
    for (; batch; batch--) {
        batch -= batch >= MIN_ROUNDED_BATCH ? batch % ROUND_BATCH : 0;
        if (fits(setup, batch, capacity_bytes, share))
            break;
    }
    return batch;
}

struct batch_sizes batch_sizes_for(const struct model_setup *setup, int64_t capacity_bytes) {
    struct model_setup keeping = *setup;
    keeping.keeps_outputs = true;
    struct batch_sizes sizes = {.largest = largest_batch(setup, capacity_bytes)};
    sizes.recommended = round_batch_within(setup, sizes.largest, capacity_bytes, RECOMMENDED_SHARE);
    sizes.safe = round_batch_within(&keeping, sizes.recommended, capacity_bytes, SAFE_SHARE);
    sizes.is_tight = !sizes.recommended;
    sizes.recommended = sizes.recommended ?: MIN(sizes.largest, 1);
    return sizes;
}
