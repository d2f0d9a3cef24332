#include "cli/command.h"
#include "cli/target_options.h"
#include "report/sections.h"

static const struct option_row rows[] = {
    {.help = "Options"},
    FORMAT_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    if (!request->operand_count)
        targets_add_preloaded(&request->targets, false);
    if (targets_add_named(request, err) < 0)
        return -1;
    targets_send(&request->targets, NULL, CONTROL_STATUS, 0);
    if (!request->targets.count)
        HEADLINE(&request->report, "None of your processes has the shim. Start one as `" HOW_TO_PRELOAD "`.");
    report_targets(&request->report, &request->targets);
    return 0;
}

const struct command ps_command = {
    .name = "ps",
    .purpose = "list your processes that have the shim",
    .usage = "Usage: zernel ps [OPTION]... [PID]...\n\n"
             "Lists your processes that have the shim (for root, everyone's), and whether each\n"
             "is recording, dormant, or has not used CUDA yet.\n\n"
             "Example: zernel ps --format json",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
