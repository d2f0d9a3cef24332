#include "cli/trial.h"

#include "job/steady.h"

enum { MAX_STOCK = 1000 };

struct vigil {
    const struct launched *launched;
    size_t steps;
    bool had_enough;
};

/* The batches that workers may have ready. */
static size_t stock_of(const struct loading *loading) {
    return (size_t)fmin(fmax((double)loading->settings.workers * (double)loading->settings.prefetch, 0), MAX_STOCK);
}

/* It takes two looks running, since a model's layers, as they are set up, can pass for steps. */
static bool has_enough(void *user_data, const struct launch_progress *progress) {
    struct vigil *vigil = user_data;
    struct loading loading = loading_read(vigil->launched->folder);
    bool had_enough = vigil->had_enough;
    vigil->had_enough = progress->steps >= vigil->steps + stock_of(&loading);
    return had_enough && vigil->had_enough;
}

static int analyze(struct trial *trial, const struct launch *launch, const struct launched *launched, size_t steps,
                   struct error *err) {
    struct run_options options = {.steps = launch->step_options, .terminal = terminal_for_progress()};
    if (run_analyze(&launched->folder, 1, &options, &trial->summary, err) < 0)
        return -1;
    struct steady_steps steady = steady_steps_of(&trial->summary, launch, launched->ending != ENDED_WELL);
    if (!steady.count)
        return 0;
    /* A job that ended early still gives the later half of its steps. */
    size_t spare = MAX(steady.count / 2, steps && steady.count > steps ? steady.count - steps : 0);
    size_t first = steady.first + MIN(stock_of(&trial->loading), spare);
    options.selection.steps =
        arena_printf(&trial->arena, "%zu-%zu", first, steps ? MIN(first + steps - 1, steady.last) : steady.last);
    summary_free(&trial->summary);
    trial->summary = (struct summary){0};
    int rc = run_analyze(&launched->folder, 1, &options, &trial->summary, err);
    trial->summary.selection = (struct selection){0}; /* the user made none, so a report is not to warn of one */
    return rc;
}

int trial_run(struct trial *trial, const struct job_request *job, const struct workload *workload,
              const struct loader_settings *settings, struct error *err) {
    struct launched launched = {0};
    struct launch launch = job->launch;
    struct vigil vigil = {&launched, .steps = launch.steps};
    launch.hook = loading_hook(&trial->arena, settings);
    launch.is_quiet |= settings != NULL;
    if (settings && settings->is_checked)
        fprintf(stderr, "zernel: trying %ld workers\n", settings->workers);
    else if (settings)
        fprintf(stderr, "zernel: trying %s\n", loader_arguments(&trial->arena, settings));
    if (launch.steps) {
        launch.steps += MAX_STOCK;
        launch.watch = has_enough;
        launch.user_data = &vigil;
    }
    int rc = job_run(workload, &launch, &launched, err);
    trial->was_interrupted = launched.ending == ENDED_INTERRUPTED;
    rc = rc ?: trial->was_interrupted ? error_set(err, "interrupted") : launched_check(&launched, err);
    if (rc == 0) {
        trial->loading = loading_read(launched.folder);
        trial->choices = launched.choices;
        trial->workers_stop = notes_find(&trial->arena, launched.folder, "stopped input-stall ");
        trial->tf32_stop = notes_find(&trial->arena, launched.folder, "stopped fp32-matmul ");
        trial->autocast_stop = notes_find(&trial->arena, launched.folder, "stopped no-mixed-precision ");
        trial->has_optimizer = launched.optimizer != OPTIMIZER_UNSEEN;
        rc = analyze(trial, &launch, &launched, vigil.steps, err);
        trial->summary.stop_caution = launched_caution(&launched);
    }
    struct loader_settings taken = trial->loading.settings;
    if (rc == 0 && settings && !settings->is_checked &&
        (taken.workers != settings->workers || taken.pinned != settings->pinned))
        rc = error_set(err, "its DataLoader did not take these settings");
    launched_free(&launched);
    return rc;
}

void trial_free(struct trial *trial) {
    summary_free(&trial->summary);
    arena_free(&trial->arena);
}
