#include "cli/command.h"
#include "cli/job_options.h"
#include "cli/sizing_options.h"
#include "tune/checkpoint/report.h"

enum { DEFAULT_BATCH = 8 }; /* as in Hugging Face's Trainer */

struct request {
    struct job job;
    struct sizing_request sizing;
    struct output output;
    double target;
    bool wants_help;
};

static const char *option_target(void *field, const char *value) {
    char *end;
    double share = strtod(value, &end);
    if (*end == '%')
        share /= 100, end++;
    *(double *)field = share;
    return !*end && share > 0 && share <= 1 ? NULL : "a share above 0 and up to 1, such as 0.85";
}

#define FIELD(name) .offset = offsetof(struct request, name)

#define MODEL_OPTIONS {"batch", "N", "samples in a step (default 8)", option_count, FIELD(sizing.batch)}, SIZING_OPTIONS

static const struct option_row rows[] = {
    {.help = "Options"},
    {"target-mem", "SHARE", "of the GPU's memory to stay within (default 0.85)", option_target, FIELD(target)},
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"output", "FILE", "write the report to FILE", option_output, FIELD(output.path), 'o'},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    JOB_OPTIONS("5"),
    {.help = "How a MODEL is run"},
    MODEL_OPTIONS,
};

static const struct option_table options = {"optimize checkpoint", rows, COUNT_OF(rows)};

/* A MODEL's options, such as --amp, are common among scripts too. So with a script they are not this command's. */
static struct option_table options_for(int argc, char **argv) {
    struct option_table table = options;
    for (int i = 1; i < argc; i++)
        if (is_python_script(argv[i]))
            table.count = COUNT_OF(rows) - COUNT_OF(((const struct option_row[]){MODEL_OPTIONS}));
    return table;
}

static int print_help(void) {
    puts("Usage: zernel optimize checkpoint [OPTION]... JOB|MODEL\n\n"
         "Says whether activations are recomputed, or need to be for memory to stay within\n"
         "a target; what that would save and cost; and how to do it.\n\n" JOB_HELP "\n\n" MODEL_HELP "\n"
         "Example: zernel optimize checkpoint train.py\n"
         "         zernel optimize checkpoint gpt2-large --batch 16 --amp --gpu-memory 40G");
    options_print_help(&options);
    return 0;
}

static int judge_model(struct request *request, struct report *report, struct error *err) {
    struct sizing sizing = {0};
    request->sizing.batch = request->sizing.batch ?: DEFAULT_BATCH;
    if (sizing_prepare(&request->sizing, request->job.workload.words[0], &sizing, &report->arena, err) < 0)
        return -1;
    report_checkpoint_model(report, &sizing, request->target);
    return 0;
}

static int judge_job(struct request *request, struct summary *summary, struct report *report, struct error *err) {
    if (sizing_is_requested(&request->sizing))
        return error_set(err, "a job is judged as it ran; --batch, --amp, --gpu and the like are for a MODEL");
    struct forward_passes passes = {0};
    struct visitor visitor = forward_passes_visitor(&passes);
    struct run_options run = {.steps = request->job.launch.step_options, .visitor = &visitor};
    int rc = job_analyze_allowing_oom(&request->job, &run, summary, err);
    if (rc == 0)
        report_checkpoint_job(report, summary, &passes, request->target);
    forward_passes_free(&passes);
    return rc;
}

static int serve(struct request *request, struct error *err) {
    const struct workload *workload = &request->job.workload;
    if (workload->kind == WORKLOAD_NONE)
        return error_set(err, "give a MODEL such as gpt2, a trace or a Python script, or end with `-- COMMAND...`");
    bool is_model = workload->kind == WORKLOAD_TRACE && workload->count == 1 && model_is_meant(workload->words[0]);
    struct summary summary = {0};
    struct report report = {0};
    int rc = output_check(&request->output, err);
    rc = rc ?: is_model ? judge_model(request, &report, err) : judge_job(request, &summary, &report, err);
    rc = rc ?: output_write(&request->output, &report, err);
    report_free(&report);
    summary_free(&summary);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.job = JOB_DEFAULTS(5), .target = 0.85};
    struct option_table table = options_for(argc, argv);
    int rc = job_options_parse(&table, &request, &request.job, argc, argv, err);
    rc = rc ?: request.wants_help ? print_help() : serve(&request, err);
    job_free(&request.job);
    return rc;
}

const struct command optimize_checkpoint_command = {"checkpoint", "weigh recomputing activations to save memory", run};
