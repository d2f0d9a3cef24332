#include "job/job.h"

#include <unistd.h>

#include "render/output.h"

struct summary *job_new_summary(struct job *job) {
    array_push(&job->summaries, arena_alloc(&job->arena, sizeof(struct summary)));
    return *array_last(&job->summaries);
}

struct summary *job_analyze_again(struct job *job, const struct run_options *options, struct error *err) {
    struct run_options run = options ? *options : (struct run_options){.steps = job->launch.step_options};
    struct summary *summary = job_new_summary(job);
    run.terminal = terminal_for_progress();
    if (!workload_runs(&job->workload))
        return run_analyze(job->workload.words, job->workload.count, &run, summary, err) < 0 ? NULL : summary;
    run.choices = job->result.choices;
    if (run_analyze(&job->result.folder, 1, &run, summary, err) < 0)
        return NULL;
    summary->stop_caution = launch_result_caution(&job->result);
    return summary;
}

static int run_if_needed(struct job *job, struct error *err) {
    const struct workload *workload = &job->workload;
    if (workload->kind == WORKLOAD_NONE)
        return error_set(err, "no job given; name a trace or a Python script, or end with `-- COMMAND...`");
    if (workload_runs(workload))
        return launch_run(workload, &job->launch, &job->result, err) < 0 ? -1 : launch_result_check(&job->result, err);
    const char *first = workload->words[0];
    if (program_find(&job->arena, first) &&
        (access(first, F_OK) < 0 || (strchr(first, '/') && !importer_for(first, err))))
        return error_set(err, "%s is neither a trace nor a Python script; to run it, put `--` before it", first);
    return 0;
}

struct summary *job_analyze(struct job *job, const struct run_options *options, struct error *err) {
    return run_if_needed(job, err) < 0 ? NULL : job_analyze_again(job, options, err);
}

struct summary *job_analyze_allowing_oom(struct job *job, const struct run_options *options, struct error *err) {
    struct summary *summary = job_analyze(job, options, err);
    if (summary || job->result.outcome != JOB_FAILED || !job->result.has_trace)
        return summary;
    summary = job_analyze_again(job, options, &(struct error){0});
    if (!summary)
        return NULL;
    array_each(pool, &summary->memory) {
        if (pool->kind != POOL_PINNED && memory_ran_out_for_good(pool))
            return summary;
    }
    return NULL;
}

struct environment *job_environment(struct job *job, const struct summary *summary) {
    if (summary)
        environment_of_trace(&job->environment, summary);
    else
        environment_of_machine(&job->environment, &job->workload);
    return &job->environment;
}

void job_free(struct job *job) {
    environment_free(&job->environment);
    array_each(summary, &job->summaries) {
        summary_free(*summary);
    }
    array_free(&job->summaries);
    launch_result_free(&job->result);
    arena_free(&job->arena);
}
