#include "cli/command.h"
#include "cli/sizing_options.h"

static struct sizing_request options;

static const struct option_row rows[] = {
    {.help = "How the model is run"},
    SIZING_OPTIONS,
    {"checkpointing", NULL, "recompute every block in backward", option_flag, .field = &options.checkpointing},
    {"inference", NULL, "forward passes only, with gradients off", option_flag, .field = &options.inference},
    {.help = "What is shown"},
    {"batch", "N", "break down this batch, not the recommended one", option_count, .field = &options.batch},
    FORMAT_OPTION,
    OUTPUT_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    if (request->operand_count != 1)
        return error_set(err, "give one MODEL: a name such as gpt2, a size such as 1.3B, or a config.json");
    struct sizing sizing = {0};
    if (sizing_prepare(&options, request->operands[0], &sizing, &request->report.arena, err) < 0)
        return -1;
    report_batch_size(&request->report, &sizing);
    return 0;
}

const struct command optimize_batch_size_command = {
    .name = "optimize batch-size",
    .purpose = "estimate a model's memory, and the batches that fit",
    .usage = "Usage: zernel optimize batch-size [OPTION]... MODEL\n\n"
             "Estimates what a model takes of a GPU's memory under PyTorch, and gives the\n"
             "largest, the recommended and a safe batch size. Nothing is run.\n\n" MODEL_HELP "\n"
             "Example: zernel optimize batch-size gpt2-medium --seq-len 1024 --amp --gpu-memory 24G",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
