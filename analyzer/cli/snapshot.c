#include "base/clock.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "cli/target_options.h"

static int64_t last_ns = 10 * SECOND;

static const struct option_row rows[] = {
    {.help = "Options"}, {"last", "TIME", "how far to look back (default 10s)", option_duration, .field = &last_ns},
    ALL_OPTION,          REPORT_OPTIONS,
    STEP_RANGE_OPTION,   SYMBOLS_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    target_list *targets = &request->targets;
    if (targets_choose(request, err) < 0)
        return -1;
    array_each(target, targets) {
        if (target_is_dormant(target))
            return error_set(err,
                             "process %d is dormant, so there is nothing to look back on; `zernel attach %d` "
                             "records the next seconds",
                             target->pid, target->pid);
    }
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    targets_flush(targets, NULL);
    if (targets_check(targets, err) < 0 || targets_open_files(targets, &request->run, err) < 0)
        return -1;
    struct interval recent = {MAX(now_ns - last_ns, 0), now_ns};
    return targets_analyze(targets, recent, &request->run, &request->result, &request->report, err);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .purpose = "report on the last seconds of a process that is recording",
    .usage = "Usage: zernel snapshot [OPTION]... PID...\n\n"
             "Reports on the last seconds of processes that are recording, up to this moment.\n"
             "They go on recording.\n\n"
             "Example: zernel snapshot 4242 --last 30s",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
