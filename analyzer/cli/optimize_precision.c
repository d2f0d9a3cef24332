#include "cli/adviser.h"
#include "cli/command.h"
#include "tune/precision/report.h"

static const char help[] =
    "Usage: zernel optimize precision [OPTION]... JOB\n\n"
    "Shows a job's GPU time by precision, what TF32, BF16, FP16 and FP8 would each\n"
    "save on its GPU, and the code for the best. Warns of FP16 without loss scaling.\n\n" JOB_HELP "\n\n"
    "Example: zernel optimize precision train.py --layers 12";

static int advise(struct summary *summary, const struct output *output, struct error *err) {
    if (!summary->devices.count || !summary->kernels.count)
        return error_set(err, "the job ran no kernels, so it has no precision to judge");
    struct precision_choice choice;
    struct report report = {0};
    precision_choose(summary, &choice);
    report_precision(&report, summary, &choice);
    int rc = output_write(output, &report, err);
    report_free(&report);
    return rc;
}

static int serve(struct advice_request *request, struct error *err) {
    struct summary summary = {0};
    int rc = job_analyze(&request->job, NULL, &summary, err);
    rc = rc ?: advise(&summary, &request->output, err);
    summary_free(&summary);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    return adviser_run(&(struct adviser){"optimize precision", help, serve}, argc, argv, err);
}

const struct command optimize_precision_command = {"precision", "see what TF32, BF16, FP16 or FP8 would save", run};
