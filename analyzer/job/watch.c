#include "job/watch.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/output_file.h"
#include "export/prometheus.h"
#include "job/interrupt.h"
#include "render/screen.h"
#include "report/live_status.h"
#include "report/sections.h"

static int print_frame(const struct watch *watch, const struct report *report, size_t frame, struct error *err) {
    struct render_options options = output_render_options(&watch->output, stdout);
    if (frame && watch->output.render != render_json)
        putchar('\n');
    watch->output.render(report, &options, stdout);
    return fflush(stdout) ? error_set(err, "cannot write standard output: %m") : 0;
}

/* A trace that cannot be read may be about to begin, or be replaced. That is an error only on the last refresh. */
static int refresh(const struct watch *watch, struct follower *follower, size_t frame, bool has_screen,
                   struct error *err) {
    struct live_status status = {0};
    struct report report = {0};
    bool is_read = follower_refresh(follower, &status, err) == 0;
    if (is_read)
        report_live_status(&report, &status);
    else
        HEADLINE(&report, "Waiting for a trace (%s).", err->message);

    int rc = watch->prometheus ? prometheus_write(&status, watch->output.top, watch->prometheus, err) : 0;
    if (!is_read && frame + 1 == watch->count)
        rc = -1;
    if (rc == 0 && has_screen)
        screen_draw(&report, watch->output.top);
    else if (rc == 0 && !watch->is_quiet)
        rc = print_frame(watch, &report, frame, err);
    report_free(&report);
    live_status_free(&status);
    return rc;
}

static int follow(const struct watch *watch, struct follower *follower, struct error *err) {
    /* With --count the user wants to read the frames afterwards, so they are printed one after another. */
    bool has_screen = screen_is_possible() && watch->output.render == render_text && !watch->is_quiet && !watch->count;
    interrupts_catch();
    if (has_screen)
        screen_begin();
    int rc;
    for (size_t frame = 0; (rc = refresh(watch, follower, frame, has_screen, err)) == 0 && ++frame != watch->count;) {
        if (!interrupted() && !has_screen)
            clock_sleep(watch->interval_ns);
        if (interrupted() || (has_screen && !screen_wait(watch->interval_ns)) || interrupted())
            break;
    }
    if (has_screen)
        screen_end();
    return rc;
}

static int check_paths(const struct watch *watch, const char *trace, struct error *err) {
    struct stat status;
    if (watch->prometheus && stat(watch->prometheus, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "cannot write %s: it is not a regular file", watch->prometheus);
    if (watch->prometheus && output_file_check(watch->prometheus, true, err) < 0)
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

int watch_run(const struct watch *watch, const char *path, const struct run_options *options, struct error *err) {
    struct follower follower = {path ?: default_trace(), .options = *options};
    if (check_paths(watch, follower.path, err) < 0)
        return -1;
    /* The follower keeps a segment or two open for each rank. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int rc = follow(watch, &follower, err);
    follower_free(&follower);
    return rc;
}
