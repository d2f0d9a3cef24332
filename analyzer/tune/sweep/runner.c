#include "tune/sweep/runner.h"

#include <sys/stat.h>

#include "base/draft.h"
#include "base/text.h"
#include "base/units.h"
#include "job/interrupt.h"
#include "tune/sweep/grid.h"
#include "tune/sweep/report.h"
#include "tune/sweep/trial.h"

#define CLEAR_LINE "\r\033[K"

/* A terminal gets one line that is redrawn. A log gets a line whenever the peak has grown by a tenth of the GPU. */
struct memory_display {
    FILE *terminal;
    int64_t logged_bytes;
};

static void draw_bar(FILE *out, struct gpu_memory load) {
    enum { CELLS = 16 };
    for (int cell = 0; cell < CELLS; cell++) {
        double bytes = (cell + 0.5) / CELLS * (double)load.capacity_bytes;
        fputs((double)load.live_bytes >= bytes ? "█" : (double)load.peak_bytes >= bytes ? "▒" : "░", out);
    }
    fputc(' ', out);
}

static bool show_memory(void *user_data, const struct launch_progress *progress) {
    struct memory_display *display = user_data;
    struct gpu_memory load = fullest_gpu(progress->summary ?: &(struct summary){0});
    if (display->terminal)
        fputs(CLEAR_LINE, stderr);
    if (load.peak_bytes == UNKNOWN) {
        if (display->terminal)
            fprintf(stderr, "  no GPU memory yet, after %s", units_duration(progress->elapsed_ns).text);
        return false;
    }
    if (!display->terminal && display->logged_bytes &&
        load.peak_bytes - display->logged_bytes <= MAX(load.capacity_bytes / 10, 0))
        return false;
    display->logged_bytes = MAX(load.peak_bytes, 1);
    fputs("  ", stderr);
    if (display->terminal && load.capacity_bytes > 0)
        draw_bar(stderr, load);
    fprintf(stderr, "%s of %s, peak %s, step %zu%s", units_bytes(load.live_bytes).text,
            units_bytes(load.capacity_bytes).text, units_bytes(load.peak_bytes).text, progress->steps,
            display->terminal ? "" : "\n");
    return false;
}

/* A run that is interrupted leaves no trial. */
static void run_once(struct sweep *sweep, const struct swept_command *command, struct series *series, int64_t batch) {
    struct arena arena = {0};
    struct memory_display display = {terminal_for_progress(), 0};
    struct workload workload = workload_filled(&command->workload, series, batch, &arena);
    struct launch_options launch = command->launch;
    launch.is_quiet = true;
    launch.expects_training = series_trains(series);
    launch.on_progress = show_memory;
    launch.user_data = &display;
    launch.is_interrupted = interrupted;
    fprintf(stderr, "%s\n", text_printable(&arena, series_label(sweep, series, batch, &arena)));

    struct launch_result result = {0};
    struct error err;
    int rc = launch_run(&workload, &launch, &result, &err);
    fputs(display.terminal ? CLEAR_LINE : "", stderr);
    if (rc < 0 || result.outcome != JOB_INTERRUPTED) {
        struct trial trial = rc < 0 ? trial_failed(sweep, err.message) : trial_evaluate(sweep, &launch, &result);
        trial.batch = batch;
        array_push(&series->trials, trial);
        fprintf(stderr, "  %s\n", text_printable(&arena, trial_in_words(&trial, &arena)));
    }
    launch_result_free(&result);
    arena_free(&arena);
}

const char *sweep_runner_unused_name(struct sweep_runner *runner) {
    struct stat status;
    const char *path = "sweep.md";
    for (unsigned number = 2; lstat(path, &status) == 0; number++)
        path = arena_printf(&runner->sweep.arena, "sweep-%u.md", number);
    return path;
}

/* The name is chosen as late as this, since another sweep may be running in the same folder. */
static int save(struct sweep_runner *runner, struct error *err) {
    bool replaces = runner->saved.path;
    runner->saved.path = runner->saved.path ?: sweep_runner_unused_name(runner);
    struct draft draft;
    if (draft_open(&draft, runner->saved.path, replaces, err) < 0)
        return -1;
    struct report report = {0};
    struct render_options look = output_look(&runner->saved, draft.file);
    report_sweep(&report, &runner->sweep);
    runner->saved.render(&report, &look, draft.file);
    report_free(&report);
    runner->has_saved = true;
    return draft_close(&draft, 0, err);
}

static int run_series(struct sweep_runner *runner, const struct swept_command *command, struct series *series,
                      struct error *err) {
    for (int64_t batch; !interrupted() && (batch = series_next(series));) {
        run_once(&runner->sweep, command, series, batch);
        bool tells = series->trials.count && array_last(&series->trials)->status != TRIAL_FAILED;
        if ((tells || runner->has_saved) && save(runner, err) < 0)
            return -1;
    }
    return 0;
}

static void announce(const struct sweep *sweep, const struct swept_command *command) {
    const struct series *first = &sweep->series.items[command->first_series];
    launch_announce(&command->workload, (command->end_series - command->first_series) * series_most_runs(first),
                    first->max_batch);
}

int sweep_runner_run(struct sweep_runner *runner, struct error *err) {
    struct sweep *sweep = &runner->sweep;
    array_each(command, &runner->commands) {
        announce(sweep, command);
    }
    int rc = 0;
    interrupts_catch();
    array_each(command, &runner->commands) {
        for (size_t i = command->first_series; rc == 0 && i < command->end_series; i++)
            rc = run_series(runner, command, &sweep->series.items[i], err);
    }
    interrupts_release();
    if (rc < 0 || runner->has_saved)
        return rc;
    const struct series *first = sweep->series.items;
    return first->trials.count ? error_set(err, "no run succeeded; at first, %s", first->trials.items->remark)
                               : error_set(err, "interrupted before any run had ended");
}

void sweep_runner_free(struct sweep_runner *runner) {
    sweep_free(&runner->sweep);
    array_free(&runner->commands);
}
