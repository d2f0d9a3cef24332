#include "cli/command.h"
#include "cli/job_options.h"
#include "report/view.h"

static const char *sort;

static const struct option_row rows[] = {
    {.help = "What is shown"},
    REPORT_OPTIONS,
    {"sort", "COLUMN", "order the tables by total, count, mean, max, ...", option_text, .field = &sort},
    HELP_OPTION,
    JOB_OPTIONS("10"),
};

static int fill_report(struct report *report, const struct run_result *run, struct error *err) {
    report_build(report, run);
    if (report_keep_sections(report, "calls,kernels,transfers,health", err) < 0)
        return -1;
    return sort ? report_sort(report, sort, err) : 0;
}

static int build_report(struct request *request, struct error *err) {
    /* Tries --sort on an empty report first, so that a typo is found before the job runs. */
    struct report empty = {0};
    int rc = fill_report(&empty, &(struct run_result){0}, err);
    report_free(&empty);
    const struct run_result *run = rc < 0 ? NULL : job_analyze(&request->job, NULL, err);
    return run ? fill_report(&request->report, run, err) : -1;
}

const struct command profile_cuda_command = {
    .name = "profile cuda",
    .purpose = "show the tables of CUDA calls, kernels and transfers",
    .usage = "Usage: zernel profile cuda [OPTION]... JOB\n\n"
             "Shows the tables of a job's CUDA calls, kernels and transfers.\n\n" JOB_HELP "\n\n"
             "Example: zernel profile cuda --steps all -- ./simulate --cells 4096",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_JOB,
    .launch.steps = 10,
    .build_report = build_report,
};
