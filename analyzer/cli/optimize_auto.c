#include "cli/command.h"
#include "cli/job_options.h"
#include "tune/tune.h"

static struct auto_options options = {.path = "train_optimized.py"};

static const struct option_row rows[] = {
    {.help = "The wrapper"},
    {"output", "FILE", "its name (default train_optimized.py)", option_file, .field = &options.path, .letter = 'o'},
    {"force", NULL, "replace that file if it exists", option_flag, .field = &options.replaces},
    {"keep-numerics", NULL, "leave out the fixes that change numerics", option_flag, .field = &options.keeps_numerics},
    {"verify", NULL, "show how its trial compares with the script", option_flag, .field = &options.verifies},
    {.help = "What is shown"},
    FORMAT_OPTION,
    HELP_OPTION,
    JOB_OPTIONS("20"),
};

static int build_report(struct request *request, struct error *err) {
    return optimize_auto(&request->job, &options, &request->report, err);
}

const struct command optimize_auto_command = {
    .name = "optimize auto",
    .purpose = "write a wrapper that runs a script with its fixes",
    .usage = "Usage: zernel optimize auto [OPTION]... SCRIPT [ARGUMENT]...\n\n"
             "Traces a PyTorch script, and writes a wrapper that runs it, untouched, with the\n"
             "fixes that the trace supports: TF32, autocast, the allocator's setting, a fused\n"
             "optimizer, pinned batches, and workers where they give the same samples. The\n"
             "wrapper is tried before it is written. Put `--` after the script to give it\n"
             "options that this command has too.\n\n"
             "Example: zernel optimize auto --verify train.py --lr 0.001",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_JOB,
    .launch.steps = 20,
    .build_report = build_report,
};
