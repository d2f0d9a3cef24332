#include "cli/adviser.h"
#include "cli/command.h"
#include "tune/numa/report.h"

static const char help[] = "Usage: zernel optimize numa [OPTION]... [JOB]\n\n"
                           "Shows the NUMA nodes, and how to bind a process to each GPU's own. With a job,\n"
                           "it also shows where each process ran, and what that cost.\n\n" JOB_HELP "\n\n"
                           "Example: zernel optimize numa -- torchrun --nproc-per-node 8 train.py";

static int serve(struct advice_request *request, struct error *err) {
    /* A process's CPUs are known only from samples, which a short run would otherwise lack. */
    static const char *const often[] = {"ZERNEL_TELEMETRY=100ms", NULL};
    request->job.launch.environment = often;
    bool has_job = request->job.workload.kind != WORKLOAD_NONE;
    struct summary summary = {0};
    struct environment environment = {0};
    struct report report = {0};
    int rc = has_job ? job_analyze(&request->job, NULL, &summary, err) : 0;
    if (rc == 0) {
        if (has_job)
            environment_of_trace(&environment, &summary);
        else
            environment_of_machine(&environment, &request->job.workload);
        numa_report(&report, &environment, &summary);
        rc = output_write(&request->output, &report, err);
    }
    report_free(&report);
    environment_free(&environment);
    summary_free(&summary);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    return adviser_run(&(struct adviser){"optimize numa", help, serve}, argc, argv, err);
}

const struct command optimize_numa_command = {"numa", "show the NUMA nodes, and the binding for each GPU", run};
