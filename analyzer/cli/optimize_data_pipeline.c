#include "cli/adviser.h"
#include "cli/command.h"
#include "report/sections.h"
#include "tune/data_pipeline/loader_search.h"
#include "tune/data_pipeline/loader_trial.h"

static const char help[] = "Usage: zernel optimize data-pipeline [OPTION]... JOB\n\n"
                           "Measures how long the GPU waits for input, and then reruns the job with other\n"
                           "DataLoader settings (workers, pinning, prefetch) to find the best.\n\n" JOB_HELP "\n\n"
                           "Example: zernel optimize data-pipeline train.py --data /mnt/images";

static struct entry try_settings(struct loader_trial *trial, const struct job *job, struct loader_settings settings) {
    struct error err;
    if (loader_trial_run(trial, job, &job->workload, &settings, &err) < 0)
        return (struct entry){settings, .failure = arena_strdup(&trial->arena, err.message)};
    return (struct entry){settings, .summary = &trial->summary};
}

static int run_loader_search(struct loader_search *search, struct loader_trial *trials, struct job *job,
                             struct error *err) {
    if (!workload_command(&job->workload, &job->arena, err))
        return -1;
    launch_announce(&job->workload, MAX_ENTRIES, true);
    if (loader_trial_run(&trials[0], job, &job->workload, NULL, err) < 0)
        return -1;
    search->stats = trials[0].stats;
    search->entries[0].settings = search->stats.settings;
    bool can_compare = search->stats.passes && stall_of(&trials[0].summary).step_ns != UNKNOWN;
    for (struct loader_settings next; can_compare && loader_search_next(search, &next); search->count++) {
        search->entries[search->count] = try_settings(&trials[search->count], job, next);
        can_compare = !trials[search->count].was_interrupted;
    }
    return 0;
}

static int serve(struct advice_request *request, struct error *err) {
    struct loader_trial trials[MAX_ENTRIES] = {0};
    struct loader_search search = {.entries[0].summary = &trials[0].summary, .count = 1};
    struct report report = {0};
    struct job *job = &request->job;
    bool runs = workload_runs(&job->workload);
    int rc = runs ? run_loader_search(&search, trials, job, err) : job_analyze(job, NULL, &trials[0].summary, err);
    if (rc == 0) {
        loader_search_report(&report, &search, runs);
        rc = output_write(&request->output, &report, err);
    }
    report_free(&report);
    for (size_t i = 0; i < MAX_ENTRIES; i++)
        loader_trial_free(&trials[i]);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    return adviser_run(&(struct adviser){"optimize data-pipeline", help, serve}, argc, argv, err);
}

const struct command optimize_data_pipeline_command = {"data-pipeline", "find the best DataLoader settings", run};
