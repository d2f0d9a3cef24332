#include "cli/command.h"
#include "cli/selection_options.h"
#include "cli/target_options.h"
#include "report/sections.h"

static int64_t duration_ns;

static const struct option_row rows[] = {
    {.help = "Options"},
    {"duration", "TIME", "stop by itself after this long, such as 30s or 5m", option_duration, .field = &duration_ns,
     .letter = 'd'},
    ALL_OPTION,
    FORMAT_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    target_list *targets = &request->targets;
    if (targets_choose(request, err) < 0)
        return -1;
    bool was_recording = array_find(target, targets, target_is_recording(target));
    if (was_recording)
        HEADLINE(&request->report, "A process that was recording already goes on as it was.");
    targets_send(targets, target_is_dormant, CONTROL_START, duration_ns);
    report_targets(&request->report, targets);
    return targets_check_state(targets, target_is_recording, err);
}

const struct command start_command = {
    .name = "start",
    .purpose = "have a dormant process start recording",
    .usage = "Usage: zernel start [OPTION]... PID...\n\n"
             "Has dormant processes begin a recording, and returns at once. Those that are\n"
             "recording already go on as they were. `zernel stop` ends it.\n\n"
             "Example: zernel start 4242 --duration 5m",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
