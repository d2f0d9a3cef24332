#include "tune/data_pipeline/loader_trial.h"

#include "job/steady.h"

enum { MAX_PREFETCHED = 1000 };

struct stop_condition {
    const struct launch_result *result;
    size_t steps;
    bool had_enough;
};

/* The batches that workers may have ready. */
static size_t prefetched_batches(const struct loader_stats *stats) {
    return (size_t)fmin(fmax((double)stats->settings.workers * (double)stats->settings.prefetch, 0), MAX_PREFETCHED);
}

/* It takes two looks running, since a model's layers, as they are set up, can pass for steps. */
static bool has_enough(void *user_data, const struct launch_progress *progress) {
    struct stop_condition *condition = user_data;
    struct loader_stats stats = loader_stats_read(condition->result->folder);
    bool had_enough = condition->had_enough;
    condition->had_enough = progress->steps >= condition->steps + prefetched_batches(&stats);
    return had_enough && condition->had_enough;
}

static int analyze(struct loader_trial *trial, const struct launch_options *launch, const struct launch_result *result,
                   size_t steps, struct error *err) {
    struct run_options options = {.steps = launch->step_options, .terminal = terminal_for_progress()};
    if (run_analyze(&result->folder, 1, &options, &trial->summary, err) < 0)
        return -1;
    struct steady_steps steady = steady_steps_of(&trial->summary, launch, result->outcome != JOB_SUCCEEDED);
    if (!steady.count)
        return 0;
    /* A job that ended early still gives the later half of its steps. */
    size_t spare = MAX(steady.count / 2, steps && steady.count > steps ? steady.count - steps : 0);
    size_t first = steady.first + MIN(prefetched_batches(&trial->stats), spare);
    options.selection.steps =
        arena_printf(&trial->arena, "%zu-%zu", first, steps ? MIN(first + steps - 1, steady.last) : steady.last);
    summary_free(&trial->summary);
    trial->summary = (struct summary){0};
    int rc = run_analyze(&result->folder, 1, &options, &trial->summary, err);
    trial->summary.selection = (struct selection){0}; /* the user made none, so a report is not to warn of one */
    return rc;
}

int loader_trial_run(struct loader_trial *trial, const struct job *job, const struct workload *workload,
                     const struct loader_settings *settings, struct error *err) {
    struct launch_result result = {0};
    struct launch_options launch = job->launch;
    struct stop_condition condition = {&result, .steps = launch.steps};
    launch.hook = loader_hook(&trial->arena, settings);
    launch.is_quiet |= settings != NULL;
    if (settings && settings->uses_load_ahead)
        fprintf(stderr, "zernel: trying %ld workers\n", settings->workers);
    else if (settings)
        fprintf(stderr, "zernel: trying %s\n", loader_arguments(&trial->arena, settings));
    if (launch.steps) {
        launch.steps += MAX_PREFETCHED;
        launch.on_progress = has_enough;
        launch.user_data = &condition;
    }
    int rc = job_run(workload, &launch, &result, err);
    trial->was_interrupted = result.outcome == JOB_INTERRUPTED;
    rc = rc ?: trial->was_interrupted ? error_set(err, "interrupted") : launch_result_check(&result, err);
    if (rc == 0) {
        trial->stats = loader_stats_read(result.folder);
        trial->choices = result.choices;
        trial->workers_stop = notes_find(&trial->arena, result.folder, "stopped input-stall ");
        trial->tf32_stop = notes_find(&trial->arena, result.folder, "stopped fp32-matmul ");
        trial->autocast_stop = notes_find(&trial->arena, result.folder, "stopped no-mixed-precision ");
        trial->has_optimizer = result.optimizer != OPTIMIZER_UNSEEN;
        rc = analyze(trial, &launch, &result, condition.steps, err);
        trial->summary.stop_caution = launch_result_caution(&result);
    }
    struct loader_settings taken = trial->stats.settings;
    if (rc == 0 && settings && !settings->uses_load_ahead &&
        (taken.workers != settings->workers || taken.pinned != settings->pinned))
        rc = error_set(err, "its DataLoader did not take these settings");
    launch_result_free(&result);
    return rc;
}

void loader_trial_free(struct loader_trial *trial) {
    summary_free(&trial->summary);
    arena_free(&trial->arena);
}
