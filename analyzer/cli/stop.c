#include "cli/command.h"
#include "cli/target_options.h"

static const struct option_row rows[] = {
    {.help = "Options"},
    ALL_OPTION,
    FORMAT_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    if (targets_choose(request, err) < 0)
        return -1;
    targets_send(&request->targets, target_is_recording, CONTROL_STOP, 0);
    targets_print_traces(&request->targets);
    report_targets(&request->report, &request->targets);
    return targets_check_state(&request->targets, target_is_dormant, err);
}

const struct command stop_command = {
    .name = "stop",
    .purpose = "end a process's recording, and leave it running",
    .usage = "Usage: zernel stop [OPTION]... PID...\n\n"
             "Ends the processes' recordings, and returns when the traces are whole. The\n"
             "processes run on, dormant, and can be traced again.\n\n"
             "Example: zernel stop 4242 && zernel analyze trace.zst",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
