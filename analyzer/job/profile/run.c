#include "base/output_file.h"
#include "export/export.h"
#include "job/patches.h"
#include "job/profile/profile.h"
#include "job/setup.h"
#include "job/steady.h"
#include "report/profile/profile_run.h"
#include "report/sections.h"

/* Reads PyTorch's own memory statistics, which no trace holds, from the files that patches/watch_memory.py wrote. */
static void torch_memory_read(const char *folder, const struct summary *summary, torch_memory_list *list) {
    struct arena arena = {0};
    array_each(process, &summary->processes) {
        FILE *file = fopen(arena_printf(&arena, "%s/torch-memory.%ld", folder, (*process)->pid), "re");
        struct torch_memory row = {.process = *process};
        while (file && fscanf(file, "%ld %ld %ld %ld %ld", &row.device, &row.peak_allocated_bytes, &row.allocated_bytes,
                              &row.peak_reserved_bytes, &row.reserved_bytes) == 5)
            array_push(list, row);
        if (file)
            fclose(file);
    }
    arena_free(&arena);
}

/* Returns the steps to report on as a number list, or NULL for the whole trace. */
static const char *choose_steps(struct job *job, const struct summary *whole, struct steady_steps *steady) {
    bool is_cut = workload_runs(&job->workload) && job->result.outcome != JOB_SUCCEEDED;
    *steady = steady_steps_of(whole, &job->launch, is_cut);
    bool is_limited = job->launch.steps || job->launch.has_warmup;
    return steady->count && is_limited ? arena_printf(&job->arena, "%u-%u", steady->first, steady->last) : NULL;
}

static int save_timeline(struct job *job, const struct run_options *run, struct profiled_run *profiled,
                         struct error *err) {
    const struct workload *workload = &job->workload;
    profiled->trace = job->result.folder;
    const char *folder = profiled->trace ?: setup_make_folder(&job->arena, job->launch.save, "trace", err);
    if (!folder)
        return -1;
    profiled->timeline = arena_printf(&job->arena, "%s/" SAVED_TIMELINE, folder);
    struct output_file written;
    if (output_file_open(&written, profiled->timeline, false, err) < 0)
        return -1;
    struct export export = {.out = written.file, .path = written.path};
    int rc = export_run(&chrome_exporter, &export, profiled->trace ? &profiled->trace : workload->words,
                        profiled->trace ? 1 : workload->count, *run, NULL, err);
    return output_file_close(&written, rc, err);
}

static void warn_of_missing_steps(struct report *report, const struct job *job, size_t steps) {
    if (steps >= job->launch.steps && (steps || !job->launch.has_warmup))
        return;
    const char *why = !workload_runs(&job->workload)           ? "The trace ends"
                      : job->result.outcome == JOB_INTERRUPTED ? "The job was interrupted"
                      : job->result.outcome == JOB_TIMED_OUT   ? "The job timed out"
                                                               : "The job ended";
    if (steps)
        CAUTION(report, "%s after %zu of the %zu steady steps asked for.", why, steps, job->launch.steps);
    else
        CAUTION(report, "%s with no steady steps, so this covers all of it.", why);
}

static int analyze_and_report(struct job *job, struct profiled_run *profiled, struct report *report,
                              struct error *err) {
    struct run_options run = {.steps = job->launch.step_options,
                              .optional = {&operator_memory_analysis, .result = &profiled->operator_memory}};
    profiled->whole = job_analyze(job, &run, err);
    if (!profiled->whole)
        return -1;
    struct steady_steps steady;
    run.optional = (struct optional_analysis){0};
    run.selection.steps = choose_steps(job, &profiled->whole->summary, &steady);
    profiled->steady = run.selection.steps ? job_analyze_again(job, &run, err) : profiled->whole;
    if (!profiled->steady || save_timeline(job, &run, profiled, err) < 0)
        return -1;
    operator_memory_sort(&profiled->operator_memory);
    torch_memory_read(profiled->trace ?: job->workload.words[0], &profiled->whole->summary, &profiled->torch_memory);
    report_profile_run(report, profiled);
    warn_of_missing_steps(report, job, steady.count);
    return 0;
}

int profile_run(struct job *job, struct report *report, struct error *err) {
    if (job->workload.kind == WORKLOAD_TRACE && !job->has_steps)
        job->launch.steps = 0;
    job->launch.save = job->launch.save ?: SAVED_RUNS_FOLDER;
    job->launch.hook =
        patches_join(&job->arena, "watch_memory after_torch", "", "after_import_of_torch(watch_memory)\n");
    struct profiled_run profiled = {0};
    int rc = analyze_and_report(job, &profiled, report, err);
    operator_memory_free(&profiled.operator_memory);
    array_free(&profiled.torch_memory);
    return rc;
}
