#include "cli/adviser.h"
#include "cli/command.h"
#include "job/environment.h"
#include "tune/memory/report.h"

static const char help[] =
    "Usage: zernel optimize memory [OPTION]... [JOB]\n\n"
    "Gives the setting of PyTorch's allocator that the job's trace supports, if any.\n"
    "The job may run out of memory. With no job, it reviews the settings here.\n\n" JOB_HELP "\n\n"
    "Example: zernel optimize memory train.py --batch 64";

static int write_report(const struct summary *summary, const struct allocator_choice *choice,
                        const struct output *output, struct error *err) {
    struct report report = {0};
    report_allocator(&report, summary, choice);
    int rc = output_write(output, &report, err);
    report_free(&report);
    return rc;
}

static int review_machine(const struct advice_request *request, struct error *err) {
    struct environment environment = {0};
    environment_of_machine(&environment, &request->job.workload);
    struct allocator_setup setup = {
        .pytorch_version = version_number(environment.pytorch ?: ""),
        .old_value = environment_variable(&environment, ALLOCATOR_OLD_NAME),
        .new_value = environment_variable(&environment, ALLOCATOR_NEW_NAME),
        .no_caching = environment_variable(&environment, ALLOCATOR_NO_CACHING),
    };
    struct allocator_choice choice = allocator_review(setup, &environment.arena);
    int rc = write_report(NULL, &choice, &request->output, err);
    environment_free(&environment);
    return rc;
}

static int judge_job(struct advice_request *request, struct error *err) {
    struct summary summary = {0};
    int rc = job_analyze_allowing_oom(&request->job, NULL, &summary, err);
    if (rc == 0) {
        struct allocator_choice choice = allocator_choose(&summary);
        rc = write_report(&summary, &choice, &request->output, err);
    }
    summary_free(&summary);
    return rc;
}

static int serve(struct advice_request *request, struct error *err) {
    return request->job.workload.kind == WORKLOAD_NONE ? review_machine(request, err) : judge_job(request, err);
}

static int run(int argc, char **argv, struct error *err) {
    return adviser_run(&(struct adviser){"optimize memory", help, serve}, argc, argv, err);
}

const struct command optimize_memory_command = {"memory", "find the allocator setting that a job needs", run};
