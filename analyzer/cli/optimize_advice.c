/* The `optimize` commands that take just a JOB and the usual options. */
#include "cli/job_options.h"
#include "tune/tune.h"

static const struct option_row rows[] = {
    {.help = "What is shown"},
    REPORT_OPTIONS,
    HELP_OPTION,
    JOB_OPTIONS("20"),
};

/* With a hook, the job's choices of precision are seen with --steps all too. */
#define SHARED_FIELDS .options = {rows, COUNT_OF(rows)}, .operands = OPERANDS_JOB, .launch = {.steps = 20, .hook = ""}

static int scan(struct request *request, struct error *err) {
    request->output.top = request->output.top ?: SIZE_MAX;
    return optimize_scan(&request->job, &request->report, err);
}

const struct command optimize_scan_command = {
    .name = "optimize scan",
    .purpose = "show all findings, and what the job runs on",
    .usage = "Usage: zernel optimize scan [OPTION]... [JOB]\n\n"
             "Shows all of a job's findings, and what it runs on: GPU, driver, PyTorch, TF32,\n"
             "allocator settings, usable CPUs and NUMA. With no job, this machine's alone.\n\n" JOB_HELP "\n\n"
             "Example: zernel optimize scan train.py",
    SHARED_FIELDS,
    .build_report = scan,
};

const struct command optimize_precision_command = {
    .name = "optimize precision",
    .purpose = "see what TF32, BF16, FP16 or FP8 would save",
    .usage = "Usage: zernel optimize precision [OPTION]... JOB\n\n"
             "Shows a job's GPU time by precision, what TF32, BF16, FP16 and FP8 would each\n"
             "save on its GPU, and the code for the best. Warns of FP16 without loss scaling.\n\n" JOB_HELP "\n\n"
             "Example: zernel optimize precision train.py --layers 12",
    SHARED_FIELDS,
    .report_on_job = optimize_precision,
};

const struct command optimize_data_pipeline_command = {
    .name = "optimize data-pipeline",
    .purpose = "find the best DataLoader settings",
    .usage = "Usage: zernel optimize data-pipeline [OPTION]... JOB\n\n"
             "Measures how long the GPU waits for input, and then reruns the job with other\n"
             "DataLoader settings (workers, pinning, prefetch) to find the best.\n\n" JOB_HELP "\n\n"
             "Example: zernel optimize data-pipeline train.py --data /mnt/images",
    SHARED_FIELDS,
    .report_on_job = optimize_data_pipeline,
};

const struct command optimize_numa_command = {
    .name = "optimize numa",
    .purpose = "show the NUMA nodes, and the binding for each GPU",
    .usage = "Usage: zernel optimize numa [OPTION]... [JOB]\n\n"
             "Shows the NUMA nodes, and how to bind a process to each GPU's own. With a job,\n"
             "it also shows where each process ran, and what that cost.\n\n" JOB_HELP "\n\n"
             "Example: zernel optimize numa -- torchrun --nproc-per-node 8 train.py",
    SHARED_FIELDS,
    .report_on_job = optimize_numa,
};

const struct command optimize_memory_command = {
    .name = "optimize memory",
    .purpose = "find the allocator setting that a job needs",
    .usage = "Usage: zernel optimize memory [OPTION]... [JOB]\n\n"
             "Gives the setting of PyTorch's allocator that the job's trace supports, if any.\n"
             "The job may run out of memory. With no job, it reviews the settings here.\n\n" JOB_HELP "\n\n"
             "Example: zernel optimize memory train.py --batch 64",
    SHARED_FIELDS,
    .report_on_job = optimize_memory,
};
