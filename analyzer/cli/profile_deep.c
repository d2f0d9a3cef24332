#include "cli/command.h"
#include "cli/job_options.h"
#include "job/profile/profile.h"

enum { MAX_BITS = 64 };

static struct {
    struct decoding decoding;
    const char *model;
    bool wants_ncu;
} options;

static const char *option_bits(void *field, const char *value) {
    return option_count(field, value) || *(size_t *)field > MAX_BITS ? "a number of bits from 1 to 64" : NULL;
}

static const struct option_row rows[] = {
    {.help = "What is shown"},
    REPORT_OPTIONS,
    {"ncu", NULL, "then run the job again under Nsight Compute,\nfor the kernels whose work is unknown", option_flag,
     .field = &options.wants_ncu},
    HELP_OPTION,

    {.help = "Estimates for a language model's decoding"},
    {"model", "MODEL", "its config.json, or a name such as llama-7b", option_text, .field = &options.model},
    {"weight-bits", "N", "bits in a projection's weight (default 16)", option_bits,
     .field = &options.decoding.weight_bits},
    {"context", "N", "tokens in each sequence's cache", option_count, .field = &options.decoding.context},
    {"cache-bits", "N", "bits in a cached key or value (default 16)", option_bits,
     .field = &options.decoding.cache_bits},
    {"decode-tokens", "N", "tokens in a step: the batch size (default 1)", option_count,
     .field = &options.decoding.batch},
    {"shards", "N", "GPUs that split each matrix (default 1)", option_count, .field = &options.decoding.shards},
    JOB_OPTIONS("10"),
};

static int run(struct request *request, struct error *err) {
    struct decoding *decoding = &options.decoding;
    if (!options.model &&
        (decoding->weight_bits || decoding->cache_bits || decoding->context || decoding->batch || decoding->shards))
        return error_set(err, "the options for decoding need --model, such as `--model config.json`");
    if (options.model && model_find(options.model, &decoding->config, err) < 0)
        return -1;
    if (options.model && decoding->config.kind != MODEL_DECODER)
        return error_set(err, "--model needs a decoder-only language model, which %s is not", options.model);
    if (options.wants_ncu && request->job.workload.kind == WORKLOAD_TRACE)
        return error_set(err, "--ncu runs the job again, so it needs a script or a command rather than a trace");
    if (options.wants_ncu && !program_find(&request->job.arena, "ncu"))
        return error_set(err, "--ncu needs Nsight Compute's ncu on the PATH; the CUDA toolkit has it in bin/");
    return profile_deep(&request->job, options.model ? decoding : NULL, options.wants_ncu, &request->output,
                        &request->report, err);
}

const struct command profile_deep_command = {
    .name = "profile deep",
    .purpose = "show the top kernels' occupancy and roofline",
    .usage = "Usage: zernel profile deep [OPTION]... JOB\n\n"
             "Shows the top kernels' theoretical occupancy and waves and, where their shapes\n"
             "are known, how near they come to the GPU's peaks and what bounds them.\n\n" JOB_HELP "\n\n"
             "Example: zernel profile deep --model config.json --weight-bits 4 generate.py",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_JOB,
    .launch.steps = 10,
    .run = run,
};
