/* `zernel optimize auto`: traces the script, plans a wrapper, tries it, and only then writes it. */
#include "base/temporary.h"
#include "job/setup.h"
#include "tune/auto/wrapper.h"

enum { MAX_RUNS = 3 };

/* A plan that adds workers is made again after a run with them, since an input stall hides other findings. */
static int plan(struct wrapper *wrapper, struct job *job, struct error *err) {
    wrapper_plan(wrapper);
    if (!wrapper->workers)
        return 0;
    struct loader_settings settings = {wrapper->workers, DEFAULT_PREFETCH, .pinned = true, .uses_load_ahead = true};
    struct loader_trial trial;
    loader_trial_run(&trial, job, &job->workload, &settings, err);
    if (trial.was_interrupted)
        return -1;
    if (trial.failure)
        wrapper->workers_failure = arena_printf(&job->arena, "With workers, %s.", trial.failure);
    else if (trial.workers_stop && run_finding(trial.run, "input-stall"))
        wrapper->workers_failure = trial.workers_stop;
    else
        wrapper->with_workers = trial.run;
    wrapper_plan(wrapper);
    return 0;
}

/* Runs the wrapper from a temporary folder, so that one which fails replaces no file of the user's. */
static int run_wrapper(struct wrapper *wrapper, struct job *job, struct loader_trial *trial, struct error *err) {
    const char *folder = setup_make_folder(&job->arena, NULL, NULL, err);
    if (!folder)
        return -1;
    struct workload workload = job->workload;
    const char **words = arena_copy(&job->arena, workload.words, workload.count * sizeof *words);
    workload.words = words;
    words[0] = arena_printf(&job->arena, "%s/%s", folder, basename(wrapper->options->path));
    job->launch.is_quiet = !wrapper->options->verifies;
    fputs("zernel: trying the wrapper\n", stderr);
    int rc = wrapper_write(wrapper, words[0], job->workload.words[0], false, err);
    if (rc == 0)
        rc = loader_trial_run(trial, job, &workload, NULL, err);
    temporary_remove(folder);
    return rc;
}

/* Keeps only fixes that have run together. Autocast changes the most, so it is the first to go after a failure. */
static int try_wrapper(struct wrapper *wrapper, struct job *job, struct loader_trial *trial, struct error *err) {
    int runs_left = MAX_RUNS - (wrapper->workers ? 2 : 1);
    while (wrapper->fix_count && run_wrapper(wrapper, job, trial, err) < 0) {
        if (trial->was_interrupted)
            return -1;
        const char *reason = arena_printf(&job->arena, "In a trial of the wrapper, %s.", err->message);
        if (--runs_left == 0 || !wrapper_leave_out(wrapper, "no-mixed-precision", reason))
            wrapper_leave_out(wrapper, NULL, reason);
    }
    if (trial->tf32_stop)
        wrapper_leave_out(wrapper, "fp32-matmul", trial->tf32_stop);
    if (trial->autocast_stop)
        wrapper_leave_out(wrapper, "no-mixed-precision", trial->autocast_stop);
    return 0;
}

int optimize_auto(struct job *job, const struct auto_options *options, struct report *report, struct error *err) {
    const struct workload *workload = &job->workload;
    if (workload->kind != WORKLOAD_SCRIPT)
        return error_set(err, "auto needs a Python script to wrap, as in `zernel optimize auto train.py`");
    if (!workload_command(workload, &job->arena, err) ||
        wrapper_check_path(options->path, workload->words[0], options->replaces, err) < 0)
        return -1;
    launch_announce(workload, MAX_RUNS, true);
    struct loader_trial original;
    if (loader_trial_run(&original, job, workload, NULL, err) < 0)
        return -1;
    struct wrapper wrapper = {&original, options, .arena = &job->arena};
    struct loader_trial trial = {0};
    int rc = plan(&wrapper, job, err);
    if (rc == 0)
        rc = try_wrapper(&wrapper, job, &trial, err);
    if (rc == 0 && wrapper.fix_count)
        rc = wrapper_write(&wrapper, options->path, workload->words[0], options->replaces, err);
    if (rc == 0)
        report_wrapper(report, &wrapper, workload->words[0], trial.run, job->launch.save != NULL);
    array_free(&wrapper.fixes);
    return rc;
}
