#include "cli/command.h"
#include "cli/job_options.h"
#include "render/output.h"
#include "report/view.h"

struct request {
    struct job job;
    struct output output;
    const char *sort;
    bool wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "What is shown"},
    OUTPUT_OPTIONS,
    {"sort", "COLUMN", "order the tables by total, count, mean, max, ...", option_text, FIELD(sort)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    JOB_OPTIONS("10"),
};

static const struct option_table options = {"profile cuda", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel profile cuda [OPTION]... JOB\n\n"
         "Shows the tables of a job's CUDA calls, kernels and transfers.\n\n" JOB_HELP "\n\n"
         "Example: zernel profile cuda --steps all -- ./simulate --cells 4096");
    options_print_help(&options);
    return 0;
}

static int build_report(struct report *report, const struct summary *summary, const char *sort, struct error *err) {
    report_build(report, summary);
    return report_keep_sections(report, "calls,kernels,transfers,health", err)
               ?: sort ? report_sort(report, sort, err)
                       : 0;
}

static int serve(struct request *request, struct error *err) {
    struct summary summary = {0};
    struct report trial = {0}, report = {0};
    /* First on a report of nothing, so that a slip in --sort is not found only after the job has run. */
    int rc = build_report(&trial, &summary, request->sort, err);
    rc = rc ?: output_check(&request->output, err) ?: job_analyze(&request->job, NULL, &summary, err);
    rc = rc ?: build_report(&report, &summary, request->sort, err) ?: output_write(&request->output, &report, err);
    report_free(&trial);
    report_free(&report);
    summary_free(&summary);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.job = JOB_DEFAULTS(10)};
    int rc = job_options_parse(&options, &request, &request.job, argc, argv, err);
    rc = rc ?: request.wants_help ? print_help() : serve(&request, err);
    job_free(&request.job);
    return rc;
}

const struct command profile_cuda_command = {"cuda", "show the tables of CUDA calls, kernels and transfers", run};
