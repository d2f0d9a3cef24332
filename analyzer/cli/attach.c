#include "job/attach.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "cli/target_options.h"

static int64_t duration_ns = 10 * SECOND;

static const struct option_row rows[] = {
    {.help = "Options"},
    {"duration", "TIME", "how long to record (default 10s)", option_duration, .field = &duration_ns, .letter = 'd'},
    ALL_OPTION,
    REPORT_OPTIONS,
    STEP_RANGE_OPTION,
    SYMBOLS_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    struct interval recent;
    if (targets_choose(request, err) < 0 ||
        targets_record(&request->targets, duration_ns, &request->run, &recent, err) < 0)
        return -1;
    targets_print_traces(&request->targets);
    return targets_analyze(&request->targets, recent, &request->run, &request->result, &request->report, err);
}

const struct command attach_command = {
    .name = "attach",
    .purpose = "trace a running process for a while, and report",
    .usage = "Usage: zernel attach [OPTION]... PID...\n\n"
             "Traces running processes for a while, and prints the report. Ctrl-C ends the wait\n"
             "early, and still reports. Each is left as it was found, dormant or recording.\n"
             "They must have been started with the shim, which costs next to nothing dormant:\n"
             "  " HOW_TO_PRELOAD "\n\n"
             "Example: zernel attach 4242 --duration 30s",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
