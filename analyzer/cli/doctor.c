#include "cli/command.h"
#include "job/diagnostics.h"

static bool is_probe;

static const struct option_row rows[] = {
    {.help = "Options"},
    {"python", "PROGRAM", "the job's Python (default: python)", option_text, REQUEST(job.workload.python)},
    FORMAT_OPTION,
    {"probe", NULL, "only do what the small job does: one memset", option_flag, .field = &is_probe},
    HELP_OPTION,
};

static int run(struct request *request, struct error *err) {
    if (is_probe)
        return probe_run(err);
    const char *python = request->job.workload.python;
    if (python && !program_find(&request->job.arena, python))
        return error_set(err, "--python %s is not a program that can be run", python);
    bool has_passed = diagnostics_run(&request->job, &request->report);
    return output_write(&request->output, &request->report, err) < 0 ? -1 : !has_passed;
}

const struct command doctor_command = {
    .name = "doctor",
    .purpose = "check that jobs can be traced here, and say what to fix",
    .usage = "Usage: zernel doctor [OPTION]...\n\n"
             "Checks the driver, GPU, CUPTI, Python, other profilers and what may be sampled.\n"
             "It traces a small job, and says what to fix. Run it where the job will run.\n"
             "It exits with 1 if a check fails, which means that traces would lack GPU times.\n\n"
             "Example: zernel doctor --python .venv/bin/python",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_NONE,
    .run = run,
};
