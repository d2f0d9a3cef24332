#include "cli/sweeper.h"

#include <sys/stat.h>

#include "base/draft.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/interrupt.h"
#include "tune/sweep/grid.h"
#include "tune/sweep/report.h"
#include "tune/sweep/trial.h"

#define CLEAR_LINE "\r\033[K"

/* A terminal gets one line that is redrawn. A log gets a line whenever the peak has grown by a tenth of the GPU. */
struct meter {
    FILE *terminal;
    int64_t logged_bytes;
};

static void draw_bar(FILE *out, struct gpu_load load) {
    enum { CELLS = 16 };
    for (int cell = 0; cell < CELLS; cell++) {
        double bytes = (cell + 0.5) / CELLS * (double)load.capacity_bytes;
        fputs((double)load.live_bytes >= bytes ? "█" : (double)load.peak_bytes >= bytes ? "▒" : "░", out);
    }
    fputc(' ', out);
}

static bool show_memory(void *user_data, const struct launch_progress *progress) {
    struct meter *meter = user_data;
    struct gpu_load load = fullest_gpu(progress->summary ?: &(struct summary){0});
    if (meter->terminal)
        fputs(CLEAR_LINE, stderr);
    if (load.peak_bytes == UNKNOWN) {
        if (meter->terminal)
            fprintf(stderr, "  no GPU memory yet, after %s", units_duration(progress->elapsed_ns).text);
        return false;
    }
    if (!meter->terminal && meter->logged_bytes &&
        load.peak_bytes - meter->logged_bytes <= MAX(load.capacity_bytes / 10, 0))
        return false;
    meter->logged_bytes = MAX(load.peak_bytes, 1);
    fputs("  ", stderr);
    if (meter->terminal && load.capacity_bytes > 0)
        draw_bar(stderr, load);
    fprintf(stderr, "%s of %s, peak %s, step %zu%s", units_bytes(load.live_bytes).text,
            units_bytes(load.capacity_bytes).text, units_bytes(load.peak_bytes).text, progress->steps,
            meter->terminal ? "" : "\n");
    return false;
}

/* A run that is interrupted leaves no trial. */
static void run_once(struct sweep *sweep, const struct swept_command *command, struct series *series, int64_t batch) {
    struct arena arena = {0};
    struct meter meter = {terminal_for_progress(), 0};
    struct workload workload = workload_filled(&command->workload, series, batch, &arena);
    struct launch launch = command->launch;
    launch.is_quiet = true;
    launch.expects_training = series_trains(series);
    launch.watch = show_memory;
    launch.user_data = &meter;
    launch.is_interrupted = interrupted;
    fprintf(stderr, "%s\n", text_printable(&arena, series_label(sweep, series, batch, &arena)));

    struct launched launched = {0};
    struct error err;
    int rc = launch_run(&workload, &launch, &launched, &err);
    fputs(meter.terminal ? CLEAR_LINE : "", stderr);
    if (rc < 0 || launched.ending != ENDED_INTERRUPTED) {
        struct trial trial = rc < 0 ? trial_failed(sweep, err.message) : trial_judge(sweep, &launch, &launched);
        trial.batch = batch;
        array_push(&series->trials, trial);
        fprintf(stderr, "  %s\n", text_printable(&arena, trial_in_words(&trial, &arena)));
    }
    launched_free(&launched);
    arena_free(&arena);
}

const char *sweeper_unused_name(struct sweeper *sweeper) {
    struct stat status;
    const char *path = "sweep.md";
    for (unsigned number = 2; lstat(path, &status) == 0; number++)
        path = arena_printf(&sweeper->sweep.arena, "sweep-%u.md", number);
    return path;
}

/* The name is chosen as late as this, since another sweep may be running in the same folder. */
static int save(struct sweeper *sweeper, struct error *err) {
    bool replaces = sweeper->saved.path;
    sweeper->saved.path = sweeper->saved.path ?: sweeper_unused_name(sweeper);
    struct draft draft;
    if (draft_open(&draft, sweeper->saved.path, replaces, err) < 0)
        return -1;
    struct report report = {0};
    struct render_options look = output_look(&sweeper->saved, draft.file);
    report_sweep(&report, &sweeper->sweep);
    sweeper->saved.render(&report, &look, draft.file);
    report_free(&report);
    sweeper->has_saved = true;
    return draft_close(&draft, 0, err);
}

static int run_series(struct sweeper *sweeper, const struct swept_command *command, struct series *series,
                      struct error *err) {
    for (int64_t batch; !interrupted() && (batch = series_next(series));) {
        run_once(&sweeper->sweep, command, series, batch);
        bool tells = series->trials.count && array_last(&series->trials)->verdict != VERDICT_FAILED;
        if ((tells || sweeper->has_saved) && save(sweeper, err) < 0)
            return -1;
    }
    return 0;
}

static void announce(const struct sweep *sweep, const struct swept_command *command) {
    const struct series *first = &sweep->series.items[command->first_series];
    launch_announce(&command->workload, (command->end_series - command->first_series) * series_most_runs(first),
                    first->max_batch);
}

int sweeper_run(struct sweeper *sweeper, struct error *err) {
    struct sweep *sweep = &sweeper->sweep;
    array_each(command, &sweeper->commands) {
        announce(sweep, command);
    }
    int rc = 0;
    interrupts_catch();
    array_each(command, &sweeper->commands) {
        for (size_t i = command->first_series; rc == 0 && i < command->end_series; i++)
            rc = run_series(sweeper, command, &sweep->series.items[i], err);
    }
    interrupts_release();
    if (rc < 0 || sweeper->has_saved)
        return rc;
    const struct series *first = sweep->series.items;
    return first->trials.count ? error_set(err, "no run succeeded; at first, %s", first->trials.items->remark)
                               : error_set(err, "interrupted before any run had ended");
}

void sweeper_free(struct sweeper *sweeper) {
    sweep_free(&sweeper->sweep);
    array_free(&sweeper->commands);
}
