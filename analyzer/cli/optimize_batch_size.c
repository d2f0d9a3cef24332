#include "cli/command.h"
#include "cli/sizing_options.h"
#include "render/output.h"

struct request {
    struct sizing_request sizing;
    struct output output;
    bool wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "How the model is run"},
    SIZING_OPTIONS,
    {"checkpointing", NULL, "recompute every block in backward", option_flag, FIELD(sizing.checkpointing)},
    {"inference", NULL, "forward passes only, with gradients off", option_flag, FIELD(sizing.inference)},
    {.help = "What is shown"},
    {"batch", "N", "break down this batch, not the recommended one", option_count, FIELD(sizing.batch)},
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"output", "FILE", "write the report to FILE", option_output, FIELD(output.path), 'o'},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"optimize batch-size", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel optimize batch-size [OPTION]... MODEL\n\n"
         "Estimates what a model takes of a GPU's memory under PyTorch, and gives the\n"
         "largest, the recommended and a safe batch size. Nothing is run.\n\n" MODEL_HELP "\n"
         "Example: zernel optimize batch-size gpt2-medium --seq-len 1024 --amp --gpu-memory 24G");
    options_print_help(&options);
    return 0;
}

static int serve(const struct request *request, char **models, int count, struct error *err) {
    if (count != 1)
        return error_set(err, "give one MODEL: a name such as gpt2, a size such as 1.3B, or a config.json");
    struct sizing sizing = {0};
    struct report report = {0};
    int rc = sizing_prepare(&request->sizing, models[0], &sizing, &report.arena, err);
    if (rc == 0) {
        report_batch_size(&report, &sizing);
        rc = output_write(&request->output, &report, err);
    }
    report_free(&report);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {0};
    int first = options_parse(&options, &request, argc, argv, err);
    return first < 0 ? -1 : request.wants_help ? print_help() : serve(&request, argv + first, argc - first, err);
}

const struct command optimize_batch_size_command = {"batch-size", "estimate a model's memory, and the batches that fit",
                                                    run};
