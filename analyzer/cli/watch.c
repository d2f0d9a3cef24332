#include "job/watch.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/selection_options.h"

static struct watch options = {.output = {render_text, .top = 10}, .interval_ns = 2 * SECOND};

static const struct option_row rows[] = {
    {.help = "Options"},
    {"last", "TIME", "how much time the figures cover (default 10s);\nit should hold several steps", option_duration,
     REQUEST(run.selection.last_ns)},
    {"interval", "TIME", "the time between refreshes (default 2s)", option_duration, .field = &options.interval_ns},
    {"count", "N", "stop after N refreshes", option_count, .field = &options.count, .letter = 'n'},
    {"prometheus", "FILE", "keep FILE up to date for node_exporter's\ntextfile collector", option_text,
     .field = &options.prometheus},
    {"quiet", NULL, "print nothing; for --prometheus", option_flag, .field = &options.is_quiet, .letter = 'q'},
    {"format", "FORMAT", "text (the default), json or markdown", option_format, .field = &options.output.render},
    {"top", "N", "show up to N rows of each ranking (default 10)", option_count, .field = &options.output.top},
    STEP_RANGE_OPTION,
    SYMBOLS_OPTION,
    HELP_OPTION,
};

static int run(struct request *request, struct error *err) {
    if (request->operand_count > 1)
        return error_set(err, "watch follows one trace, with all its ranks; give trace.zst or a folder");
    if (output_is_page(&options.output))
        return error_set(err, "watch cannot write a page; use `zernel analyze --format html --last 10s`");
    if (options.is_quiet && !options.prometheus)
        return error_set(err, "--quiet leaves nothing to do without --prometheus");
    request->run.selection.last_ns = request->run.selection.last_ns ?: 10 * SECOND;
    return watch_run(&options, request->operand_count ? request->operands[0] : NULL, &request->run, err);
}

const struct command watch_command = {
    .name = "watch",
    .purpose = "follow a growing trace, like top",
    .usage = "Usage: zernel watch [OPTION]... [TRACE]\n\n"
             "Follows a trace (by default trace.zst) as it is written, like top: step time,\n"
             "busy share, idle causes, memory, top kernels, and any call that is stuck. It\n"
             "waits for a trace that is not there yet. q or Ctrl-C ends it.\n\n"
             "Example: zernel watch --quiet --prometheus /var/lib/node_exporter/train.prom",
    .options = {rows, COUNT_OF(rows)},
    .run = run,
};
