#include "cli/command.h"
#include "cli/job_options.h"
#include "cli/sizing_options.h"
#include "tune/checkpoint/report.h"

enum { DEFAULT_BATCH = 8 }; /* as in Hugging Face's Trainer */

static struct sizing_request options;
static double target = 0.85;

static const char *option_target(void *field, const char *value) {
    double share = *(double *)field = parse_share(value);
    return share > 0 && share <= 1 ? NULL : "a share above 0 and up to 1, such as 0.85";
}

#define MODEL_OPTIONS \
    {"batch", "N", "samples in a step (default 8)", option_count, .field = &options.batch}, SIZING_OPTIONS

static const struct option_row rows[] = {
    {.help = "Options"},
    {"target-mem", "SHARE", "of the GPU's memory to stay within (default 0.85)", option_target, .field = &target},
    FORMAT_OPTION,
    OUTPUT_OPTION,
    HELP_OPTION,
    JOB_OPTIONS("5"),
    {.help = "How a MODEL is run"},
    MODEL_OPTIONS,
};

/* Many scripts have options such as --amp too. So with a script, the options for a MODEL are left to the script. */
static int parse(const struct command *command, struct request *request, int argc, char **argv, struct error *err) {
    struct command narrowed = *command;
    for (int i = 1; i < argc; i++)
        if (is_python_script(argv[i]))
            narrowed.options.count = COUNT_OF(rows) - COUNT_OF(((const struct option_row[]){MODEL_OPTIONS}));
    return job_options_parse(&narrowed, request, argc, argv, err);
}

static int build_report(struct request *request, struct error *err) {
    const struct workload *workload = &request->job.workload;
    if (workload->kind == WORKLOAD_NONE)
        return error_set(err, "give a MODEL such as gpt2, a trace or a Python script, or end with `-- COMMAND...`");
    bool is_model = workload->kind == WORKLOAD_TRACE && workload->count == 1 && model_is_meant(workload->words[0]);
    if (!is_model && sizing_is_requested(&options))
        return error_set(err, "a job is judged as it ran; --batch, --amp, --gpu and the like are for a MODEL");
    if (!is_model)
        return optimize_checkpoint(&request->job, target, &request->report, err);

    struct sizing sizing = {0};
    options.batch = options.batch ?: DEFAULT_BATCH;
    if (sizing_prepare(&options, workload->words[0], &sizing, &request->report.arena, err) < 0)
        return -1;
    report_checkpoint_model(&request->report, &sizing, target);
    return 0;
}

const struct command optimize_checkpoint_command = {
    .name = "optimize checkpoint",
    .purpose = "weigh recomputing activations to save memory",
    .usage = "Usage: zernel optimize checkpoint [OPTION]... JOB|MODEL\n\n"
             "Says whether activations are recomputed, or need to be for memory to stay within\n"
             "a target; what that would save and cost; and how to do it.\n\n" JOB_HELP "\n\n" MODEL_HELP "\n"
             "Example: zernel optimize checkpoint train.py\n"
             "         zernel optimize checkpoint gpt2-large --batch 16 --amp --gpu-memory 40G",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_JOB,
    .launch.steps = 5,
    .build_report = build_report,
    .parse = parse,
};
