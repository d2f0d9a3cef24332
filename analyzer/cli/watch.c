#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/draft.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "export/prometheus.h"
#include "job/interrupt.h"
#include "render/screen.h"
#include "report/live_status.h"

struct request {
    struct output output;
    struct follower follower;
    const char *prometheus;
    int64_t interval_ns;
    size_t count;
    bool is_quiet, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"last", "TIME", "how much time the figures cover (default 10s);\nit should hold several steps", option_duration,
     FIELD(follower.options.selection.last_ns)},
    {"interval", "TIME", "the time between refreshes (default 2s)", option_duration, FIELD(interval_ns)},
    {"count", "N", "stop after N refreshes", option_count, FIELD(count), 'n'},
    {"prometheus", "FILE", "keep FILE up to date for node_exporter's\ntextfile collector", option_text,
     FIELD(prometheus)},
    {"quiet", NULL, "print nothing; for --prometheus", option_flag, FIELD(is_quiet), 'q'},
    {"format", "FORMAT", "text (the default), json or markdown", option_format, FIELD(output.render)},
    {"top", "N", "show up to N rows of each ranking (default 10)", option_count, FIELD(output.top)},
    {"step-range", "NAME", "the ranges that mark steps; NAME may be a glob", option_text,
     FIELD(follower.options.steps.range)},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(follower.options.symbols)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"watch", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel watch [OPTION]... [TRACE]\n\n"
         "Follows a trace (by default trace.zst) as it is written, like top: step time,\n"
         "busy share, idle causes, memory, top kernels, and any call that is stuck. It\n"
         "waits for a trace that is not there yet. q or Ctrl-C ends it.\n\n"
         "Example: zernel watch --quiet --prometheus /var/lib/node_exporter/train.prom");
    options_print_help(&options);
    return 0;
}

static int print_frame(const struct request *request, const struct report *report, size_t frame, struct error *err) {
    struct render_options look = output_look(&request->output, stdout);
    if (frame && request->output.render != render_json)
        putchar('\n');
    request->output.render(report, &look, stdout);
    return fflush(stdout) ? error_set(err, "cannot write standard output: %s", strerror(errno)) : 0;
}

/* A trace that cannot be read may be about to begin, or be replaced. That is an error only on the last refresh. */
static int refresh(struct request *request, size_t frame, bool has_screen, struct error *err) {
    struct live_status status = {0};
    struct report report = {0};
    bool is_read = follower_look(&request->follower, &status, err) == 0;
    if (is_read)
        report_live_status(&report, &status);
    else
        array_push(&report.headline, arena_printf(&report.arena, "Waiting for a trace (%s).", err->message));

    int rc = request->prometheus ? prometheus_write(&status, request->output.top, request->prometheus, err) : 0;
    if (!is_read && frame + 1 == request->count)
        rc = -1;
    if (rc == 0 && has_screen)
        screen_draw(&report, request->output.top);
    else if (rc == 0 && !request->is_quiet)
        rc = print_frame(request, &report, frame, err);
    report_free(&report);
    live_status_free(&status);
    return rc;
}

static int follow(struct request *request, struct error *err) {
    /* With a count the frames are wanted afterwards, so they are printed in turn. */
    bool has_screen =
        screen_is_possible() && request->output.render == render_text && !request->is_quiet && !request->count;
    interrupts_catch();
    if (has_screen)
        screen_begin();
    int rc;
    for (size_t frame = 0; (rc = refresh(request, frame, has_screen, err)) == 0 && ++frame != request->count;) {
        if (!interrupted() && !has_screen)
            clock_sleep(request->interval_ns);
        if (interrupted() || (has_screen && !screen_wait(request->interval_ns)) || interrupted())
            break;
    }
    if (has_screen)
        screen_end();
    return rc;
}

static int check_paths(const struct request *request, struct error *err) {
    const char *trace = request->follower.path;
    struct stat status;
    if (request->prometheus && stat(request->prometheus, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "cannot write %s: it is not a regular file", request->prometheus);
    if (request->prometheus && draft_check(request->prometheus, true, err) < 0)
        return -1;
    if (stat(trace, &status) < 0 || S_ISDIR(status.st_mode))
        return 0;
    if (is_in_trace_folder(trace))
        return error_set(err, "%s is only one segment; give trace.zst, or the folder", trace);
    const struct importer *importer = importer_for(trace, err);
    if (importer && importer != &zernel_importer)
        return error_set(err, "%s is not a trace that the shim writes, so it does not grow; use `zernel analyze`",
                         trace);
    return importer ? 0 : -1;
}

/* There may be segments and no trace.zst, as when it has been renamed. */
static const char *default_trace(void) {
    return access(TRACE_DEFAULT_NAME, F_OK) < 0 && access(TRACE_FOLDER, F_OK) == 0 ? TRACE_FOLDER : TRACE_DEFAULT_NAME;
}

static int serve(struct request *request, int argc, char **argv, struct error *err) {
    int first = options_parse(&options, request, argc, argv, err);
    if (first < 0)
        return -1;
    if (request->wants_help)
        return print_help();
    if (argc - first > 1)
        return error_set(err, "watch follows one trace, with all its ranks; give trace.zst or a folder");
    if (output_is_page(&request->output))
        return error_set(err, "watch cannot write a page; use `zernel analyze --format html --last 10s`");
    if (request->is_quiet && !request->prometheus)
        return error_set(err, "--quiet leaves nothing to do without --prometheus");
    request->follower.path = first < argc ? argv[first] : default_trace();
    return check_paths(request, err) ?: follow(request, err);
}

static int watch(int argc, char **argv, struct error *err) {
    struct request request = {
        .output = {.render = render_text, .top = 10},
        .follower.options.selection.last_ns = 10 * SECOND,
        .interval_ns = 2 * SECOND,
    };
    /* Each rank holds a segment or two open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int rc = serve(&request, argc, argv, err);
    follower_free(&request.follower);
    symbol_files_free(&request.follower.options.symbols);
    return rc;
}

const struct command watch_command = {"watch", "follow a growing trace, like top", watch};
