#include "analysis/telemetry/seconds.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "job/profile/profile.h"

enum { DEFAULT_LIVE_SECONDS = 30 };

static int64_t duration_ns;

static const struct option_row rows[] = {
    {.help = "Options"},
    {"duration", "TIME", "how long to watch (default 30s), or how much\nof a trace to show (default: all)",
     option_duration, .field = &duration_ns},
    FORMAT_OPTION,
    OUTPUT_OPTION,
    HELP_OPTION,
};

static int build_report(struct request *request, struct error *err) {
    if (duration_ns > MAX_SECONDS * SECOND)
        return error_set(err, "--duration can be at most %d s", MAX_SECONDS);
    size_t seconds = (size_t)howmany(duration_ns, SECOND);
    if (request->operand_count)
        return profile_timeline(request->operands, request->operand_count, seconds ?: MAX_SECONDS, &request->result,
                                &request->report, err);
    bool prints = !request->output.path && (request->output.render ?: render_text) == render_text;
    return profile_timeline_live(seconds ?: DEFAULT_LIVE_SECONDS, prints, &request->report, err);
}

const struct command profile_timeline_command = {
    .name = "profile timeline",
    .purpose = "draw each GPU's use, memory and power, second by second",
    .usage = "Usage: zernel profile timeline [OPTION]... [TRACE]...\n\n"
             "Draws a bar a second for each GPU, with its utilisation, memory and power, and\n"
             "then their average, minimum and maximum. Without a trace it watches this\n"
             "machine's GPUs, until the time is up or Ctrl-C.\n\n"
             "Example: zernel profile timeline --duration 60",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
