/* Turns the options that describe a model, and how it is run, into a `struct sizing`. */
#include "job/nvml.h"
#include "tune/sizing/report.h"

enum { DEFAULT_SEQ_LEN = 512, MAX_IMAGE_SIZE = 1 << 12, MAX_LABELS = 1 << 24 };

bool sizing_is_requested(const struct sizing_request *request) {
    return request->batch || request->seq_len || request->image_size || request->labels || request->lora_rank ||
           request->weight_bits || request->optimizer || request->amp || request->gpu || request->capacity_bytes;
}

static int read_gpu(const char *number, struct sizing *sizing, struct arena *arena, struct error *err) {
    char *end;
    long index = strtol(number, &end, 10);
    if (*end || end == number || index < 0)
        return error_set(err, "--gpu needs a GPU's number, not '%s'", number);
    struct error cause;
    int count = nvml_open(&cause);
    if (count < 0)
        return error_set(err, "%s; or give the memory to fit, such as --gpu-memory 80G", cause.message);
    if (index >= count)
        return error_set(err, "there is no GPU %ld; the last is %d", index, count - 1);
    struct nvml_reading reading = nvml_read((int)index);
    if (reading.total_bytes == UNKNOWN)
        return error_set(err, "GPU %ld does not say how much memory it has; give it, such as --gpu-memory 80G", index);
    sizing->gpu = arena_printf(arena, "GPU %ld (%s)", index, nvml_name(arena, (int)index) ?: "unnamed");
    sizing->others_bytes = reading.used_bytes;
    sizing->capacity_bytes = reading.total_bytes - reading.used_bytes;
    return 0;
}

static int adjust_model(const struct sizing_request *request, struct model_config *config, struct error *err) {
    bool takes_images = model_takes_images(config);
    if (request->image_size && !takes_images)
        return error_set(err, "%s takes tokens, so give --seq-len rather than --image-size", config->name);
    int64_t side = (int64_t)request->image_size ?: config->image_size, least = MAX(config->patch_size, 1);
    if (takes_images && (side < least || side > MAX_IMAGE_SIZE))
        return error_set(err, "--image-size must be from %ld to %d", least, MAX_IMAGE_SIZE);
    if (request->labels > MAX_LABELS)
        return error_set(err, "--labels is over the limit of %d", MAX_LABELS);
    config->image_size = side;
    config->labels = (int64_t)request->labels ?: config->labels;
    return 0;
}

int sizing_prepare(const struct sizing_request *request, const char *model, struct sizing *sizing, struct arena *arena,
                   struct error *err) {
    struct model_config *config = &sizing->config;
    if (request->gpu && request->capacity_bytes)
        return error_set(err, "give --gpu or --gpu-memory, not both");
    if (request->inference && request->optimizer)
        return error_set(err, "inference has no optimiser; leave out --optimizer or --inference");
    if (model_find(model, config, err) < 0 || adjust_model(request, config, err) < 0)
        return -1;

    sizing->batch = (int64_t)request->batch;
    sizing->capacity_bytes = request->capacity_bytes;
    sizing->setup = (struct model_setup){
        .config = config,
        .optimizer = request->optimizer ?: optimizer_named("adamw"),
        .seq_len = (int64_t)request->seq_len ?: MIN(DEFAULT_SEQ_LEN, config->positions ?: DEFAULT_SEQ_LEN),
        .weight_bits = (int64_t)request->weight_bits ?: 32,
        .lora_rank = (int64_t)request->lora_rank,
        .amp = request->amp,
        .inference = request->inference,
    };
    sizing->setup.checkpointed = request->checkpointing ? model_setup_blocks(&sizing->setup) : 0;
    if (model_setup_check(&sizing->setup, sizing->batch, err) < 0)
        return -1;
    return sizing->capacity_bytes ? 0 : read_gpu(request->gpu ?: "0", sizing, arena, err);
}
