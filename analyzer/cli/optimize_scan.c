#include "cli/adviser.h"
#include "cli/command.h"
#include "job/nvml.h"
#include "report/sections.h"
#include "report/view.h"
#include "tune/scan/report.h"

static const char help[] =
    "Usage: zernel optimize scan [OPTION]... [JOB]\n\n"
    "Shows all of a job's findings, and what it runs on: GPU, driver, PyTorch, TF32,\n"
    "allocator settings, usable CPUs and NUMA. With no job, this machine's alone.\n\n" JOB_HELP "\n\n"
    "Example: zernel optimize scan train.py";

static void scan_machine(const struct advice_request *request, struct environment *environment, struct report *report) {
    environment_of_machine(environment, &request->job.workload);
    report->simulated = environment->is_simulated;
    if (report->simulated)
        CAUTION(report, "Simulated GPU: it is a model, not hardware.");
    report_environment(report, environment, NULL);
    report->closing = "Give a trace, a script or `-- COMMAND` for findings too.";
}

static int scan_job(struct advice_request *request, struct summary *summary, struct environment *environment,
                    struct report *report, struct error *err) {
    if (job_analyze(&request->job, NULL, summary, err) < 0)
        return -1;
    environment_of_trace(environment, summary);
    if (request->job.workload.kind == WORKLOAD_SCRIPT) /* which ran here, as a command need not have */
        environment->driver = nvml_driver_version(&environment->arena);
    report_build(report, summary);
    if (report_keep_sections(report, "headline,findings", err) < 0)
        return -1;
    if (precision_choices_note(summary->choices))
        SAY(report, "%s", precision_choices_note(summary->choices));
    report->closing = NULL;
    report_environment(report, environment, summary);
    request->output.top = request->output.top ?: SIZE_MAX;
    return 0;
}

static int serve(struct advice_request *request, struct error *err) {
    struct summary summary = {0};
    struct environment environment = {0};
    struct report report = {0};
    int rc = 0;
    if (request->job.workload.kind == WORKLOAD_NONE)
        scan_machine(request, &environment, &report);
    else
        rc = scan_job(request, &summary, &environment, &report, err);
    rc = rc ?: output_write(&request->output, &report, err);
    report_free(&report);
    environment_free(&environment);
    summary_free(&summary);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    return adviser_run(&(struct adviser){"optimize scan", help, serve}, argc, argv, err);
}

const struct command optimize_scan_command = {"scan", "show all findings, and what the job runs on", run};
