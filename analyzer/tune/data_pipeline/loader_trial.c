#include "tune/data_pipeline/loader_trial.h"

#include "job/steady.h"
#include "job/text_file.h"
#include "render/output.h"

enum { MAX_PREFETCHED = 1000 };

struct stop_condition {
    size_t steps;
    bool had_enough;
};

/* Returns how many batches the workers may have ready. */
static size_t prefetched_batches(const struct loader_stats *stats) {
    return (size_t)fmin(fmax((double)stats->settings.workers * (double)stats->settings.prefetch, 0), MAX_PREFETCHED);
}

/* The steps must be seen in two polls in a row, since setting up a model's layers can look like steps. */
static bool has_enough_steps(void *user_data, const struct launch_progress *progress) {
    struct stop_condition *condition = user_data;
    struct loader_stats stats = loader_stats_read(progress->notes);
    bool had_enough = condition->had_enough;
    condition->had_enough = progress->steps >= condition->steps + prefetched_batches(&stats);
    return had_enough && condition->had_enough;
}

/* Fills in the result from the steps after the prefetched batches. */
static int analyze(struct job *job, const struct launch_options *launch, const struct launch_result *result,
                   size_t prefetched, struct run_result *run, struct error *err) {
    struct run_options options = {.steps = launch->step_options, .terminal = terminal_for_progress()};
    if (run_analyze(&result->folder, 1, &options, run, err) < 0)
        return -1;
    struct steady_steps steady = steady_steps_of(&run->summary, launch, result->outcome != JOB_SUCCEEDED);
    if (!steady.count)
        return 0;
    /* A job that ended early still gives the later half of its steps. */
    size_t steps = job->launch.steps;
    size_t spare = MAX(steady.count / 2, steps && steady.count > steps ? steady.count - steps : 0);
    size_t first = steady.first + MIN(prefetched, spare);
    options.selection.steps =
        arena_printf(&job->arena, "%zu-%zu", first, steps ? MIN(first + steps - 1, steady.last) : steady.last);
    run_result_free(run);
    *run = (struct run_result){0};
    int rc = run_analyze(&result->folder, 1, &options, run, err);
    run->summary.selection = (struct selection){0}; /* the user selected nothing, so the report must not say so */
    return rc;
}

static int read_result(struct loader_trial *trial, struct job *job, const struct launch_options *launch,
                       struct launch_result *result, struct error *err) {
    trial->was_interrupted = result->outcome == JOB_INTERRUPTED;
    if (trial->was_interrupted)
        return error_set(err, "interrupted");
    if (launch_result_check(result, err) < 0)
        return -1;
    trial->stats = loader_stats_read(result->notes);
    trial->choices = result->choices;
    trial->workers_stop = line_after(&job->arena, result->notes, "\nstopped input-stall ");
    trial->tf32_stop = line_after(&job->arena, result->notes, "\nstopped fp32-matmul ");
    trial->autocast_stop = line_after(&job->arena, result->notes, "\nstopped no-mixed-precision ");
    trial->has_optimizer = result->optimizer != OPTIMIZER_UNSEEN;
    struct run_result *run = job_new_run(job);
    int rc = analyze(job, launch, result, prefetched_batches(&trial->stats), run, err);
    run->stop_caution = launch_result_caution(result);
    trial->run = run;
    return rc;
}

int loader_trial_run(struct loader_trial *trial, struct job *job, const struct workload *workload,
                     const struct loader_settings *settings, struct error *err) {
    struct launch_result result = {0};
    struct launch_options launch = job->launch;
    struct stop_condition condition = {.steps = launch.steps};
    launch.hook = loader_hook(&job->arena, settings);
    launch.is_quiet |= settings != NULL;
    if (settings && settings->uses_load_ahead)
        fprintf(stderr, "zernel: trying %ld workers\n", settings->workers);
    else if (settings)
        fprintf(stderr, "zernel: trying %s\n", loader_arguments(&job->arena, settings));
    if (launch.steps) {
        launch.steps += MAX_PREFETCHED;
        launch.on_progress = has_enough_steps;
        launch.user_data = &condition;
    }
    *trial = (struct loader_trial){0};
    int rc = launch_run(workload, &launch, &result, err) < 0 ? -1 : read_result(trial, job, &launch, &result, err);
    launch_result_free(&result);

    struct loader_settings actual = trial->stats.settings;
    trial->settings = settings ? *settings : actual;
    if (rc == 0 && settings && !settings->uses_load_ahead &&
        (actual.workers != settings->workers || actual.pinned != settings->pinned))
        rc = error_set(err, "its DataLoader did not take these settings");
    if (rc < 0) {
        trial->run = NULL;
        trial->failure = arena_strdup(&job->arena, err->message);
    }
    return rc;
}
