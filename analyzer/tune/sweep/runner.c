#include "tune/sweep/runner.h"

#include <sys/stat.h>

#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "job/interrupt.h"
#include "tune/sweep/grid.h"
#include "tune/sweep/report.h"
#include "tune/sweep/trial.h"

#define CLEAR_LINE "\r\033[K"

enum { FIRST_BATCH = 8, DEFAULT_MAX_BATCH = 65536 };

struct swept_command {
    struct workload workload; /* with its {names} still in it */
    struct launch_options launch;
    size_t most_runs;
    bool searches; /* so it may need fewer runs */
};

static int fill_grid(struct value_grid *grid, const struct sweep_command_options *options, struct arena *arena,
                     struct error *err) {
    array_each(list, &options->lists) {
        if (value_grid_add(grid, arena_strndup(arena, list->name, strcspn(list->name, "=")), list->value, arena, err) <
            0)
            return -1;
    }
    if (options->max_batch && !options->finds_max)
        return error_set(err, "--max-batch needs --find-max");
    if (options->max_batch > MAX_BATCH)
        return error_set(err, "--max-batch can be no more than %d", MAX_BATCH);
    if (options->finds_max && !grid->batches.count)
        array_push(&grid->batches, (int64_t)MIN(FIRST_BATCH, options->max_batch ?: FIRST_BATCH));
    return 0;
}

/* Returns the name that the user gave, or else the script's or program's, with a number if another command has that
 * too. */
static const char *command_name(const struct workload *workload, const char *given, struct sweep *sweep,
                                struct error *err) {
    bool runs_script = workload->count > 1 && is_python_script(workload->words[1]) && workload->kind != WORKLOAD_SCRIPT;
    const char *name = given ?: basename(workload->words[runs_script]);
    if (!array_find(other, &sweep->commands, strcmp(other->name, name) == 0))
        return name;
    if (!given)
        return arena_printf(&sweep->arena, "%s (%zu)", name, sweep->commands.count + 1);
    error_set(err, "two commands have the name '%s'", name);
    return NULL;
}

int sweep_runner_add(struct sweep_runner *runner, const struct job *job, const struct sweep_command_options *options,
                     struct error *err) {
    struct sweep *sweep = &runner->sweep;
    struct swept_command command = {job->workload, job->launch, .searches = options->finds_max};
    size_t first_series = sweep->series.count;
    if (!workload_runs(&command.workload))
        return error_set(err, "a sweep runs the job, so it needs a Python script or `-- COMMAND...`%s",
                         command.workload.count ? ", and not a trace" : "");
    const char *name = command_name(&job->workload, options->name, sweep, err);
    int64_t max_batch = options->finds_max ? (int64_t)(options->max_batch ?: DEFAULT_MAX_BATCH) : 0;
    struct value_grid grid = {0};
    int rc = name ? fill_grid(&grid, options, &sweep->arena, err) : -1;
    rc = rc ?: value_grid_expand(&grid, &command.workload, max_batch, sweep, err);
    value_grid_free(&grid);
    if (rc < 0)
        return -1;

    /* Checking here finds a typo in the last command before the first has run. */
    const struct series *first = &sweep->series.items[first_series];
    struct workload filled = workload_filled(&command.workload, first, first->batches.items[0], &sweep->arena);
    if (!workload_command(&filled, &sweep->arena, err))
        return -1;
    const char *words = workload_text(&command.workload, &sweep->arena);
    command.most_runs = (sweep->series.count - first_series) * series_most_runs(first);
    array_push(&runner->commands, command);
    array_push(&sweep->commands, (struct named_text){name, words + (text_starts_with(words, "-- ") ? 3 : 0)});
    return 0;
}

/* A terminal gets one line that is redrawn. A log gets a line whenever the peak has grown by a tenth of the GPU. */
struct memory_display {
    FILE *terminal;
    int64_t logged_bytes;
};

static void draw_bar(FILE *out, struct gpu_memory memory) {
    enum { CELLS = 16 };
    for (int cell = 0; cell < CELLS; cell++) {
        double bytes = (cell + 0.5) / CELLS * (double)memory.capacity_bytes;
        fputs((double)memory.live_bytes >= bytes ? "█" : (double)memory.peak_bytes >= bytes ? "▒" : "░", out);
    }
    fputc(' ', out);
}

static bool show_memory(void *user_data, const struct launch_progress *progress) {
    struct memory_display *display = user_data;
    struct gpu_memory memory = fullest_gpu(progress->summary ?: &(struct summary){0});
    if (display->terminal)
        fputs(CLEAR_LINE, stderr);
    if (memory.peak_bytes == UNKNOWN) {
        if (display->terminal)
            fprintf(stderr, "  no GPU memory yet, after %s", units_duration(progress->elapsed_ns).text);
        return false;
    }
    if (!display->terminal && display->logged_bytes &&
        memory.peak_bytes - display->logged_bytes <= MAX(memory.capacity_bytes / 10, 0))
        return false;
    display->logged_bytes = MAX(memory.peak_bytes, 1);
    fputs("  ", stderr);
    if (display->terminal && memory.capacity_bytes > 0)
        draw_bar(stderr, memory);
    fprintf(stderr, "%s of %s, peak %s, step %zu%s", units_bytes(memory.live_bytes).text,
            units_bytes(memory.capacity_bytes).text, units_bytes(memory.peak_bytes).text, progress->steps,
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

/* Returns sweep.md, or sweep-2.md and so on if that exists: an earlier sweep may have taken hours. */
static const char *unused_name(struct sweep_runner *runner) {
    struct stat status;
    const char *path = "sweep.md";
    for (unsigned number = 2; lstat(path, &status) == 0; number++)
        path = arena_printf(&runner->sweep.arena, "sweep-%u.md", number);
    return path;
}

static int check_file(struct sweep_runner *runner, struct error *err) {
    struct stat status;
    const char *path = runner->saved.path;
    if (path && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "%s is not a plain file, so it cannot be saved anew after each run", path);
    return output_file_check(path ?: unused_name(runner), true, err);
}

/* The name is chosen only at the first save, since another sweep may be running in the same folder. */
static int save(struct sweep_runner *runner, struct error *err) {
    runner->saved.is_new_file = !runner->saved.path;
    runner->saved.path = runner->saved.path ?: unused_name(runner);
    struct report report = {0};
    report_sweep(&report, &runner->sweep);
    int rc = output_write(&runner->saved, &report, err);
    report_free(&report);
    runner->has_saved = true;
    return rc;
}

static int run_series(struct sweep_runner *runner, struct series *series, struct error *err) {
    for (int64_t batch; !interrupted() && (batch = series_next(series));) {
        run_once(&runner->sweep, &runner->commands.items[series->command], series, batch);
        bool is_informative = series->trials.count && array_last(&series->trials)->status != TRIAL_FAILED;
        if ((is_informative || runner->has_saved) && save(runner, err) < 0)
            return -1;
    }
    return 0;
}

int sweep_runner_run(struct sweep_runner *runner, struct error *err) {
    if (check_file(runner, err) < 0)
        return -1;
    struct sweep *sweep = &runner->sweep;
    array_each(command, &runner->commands) {
        launch_announce(&command->workload, command->most_runs, command->searches);
    }
    int rc = 0;
    interrupts_catch();
    array_each(series, &sweep->series) {
        rc = rc ?: run_series(runner, series, err);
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
