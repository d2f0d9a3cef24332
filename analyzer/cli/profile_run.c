#include "cli/command.h"
#include "cli/job_options.h"
#include "job/profile/profile.h"

static const struct option_row rows[] = {
    {.help = "What is shown"},
    REPORT_OPTIONS,
    HELP_OPTION,
    JOB_OPTIONS("10"),
};

const struct command profile_run_command = {
    .name = "profile run",
    .purpose = "trace some steps: the waterfall, operators, memory and findings",
    .usage =
        "Usage: zernel profile run [OPTION]... JOB\n\n"
        "Traces some steady steps of a job and stops it. Shows the mean step, operators\n"
        "by GPU time and by memory, peak memory and findings. The trace, and a timeline\n"
        "for Perfetto or chrome://tracing, are saved in a new folder in " SAVED_RUNS_FOLDER "/.\n\n" JOB_HELP "\n\n"
        "Example: zernel profile run --steps 20 train.py --batch-size 32",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_JOB,
    .launch.steps = 10,
    .report_on_job = profile_run,
};
