#include "report/profile/profile_run.h"

#include "base/draft.h"
#include "cli/command.h"
#include "cli/job_options.h"
#include "export/export.h"
#include "job/profile/torch_memory.h"
#include "job/saved.h"
#include "job/setup.h"
#include "job/steady.h"
#include "report/sections.h"

struct request {
    struct job job;
    struct output output;
    bool wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "What is shown"},
    OUTPUT_OPTIONS,
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    JOB_OPTIONS("10"),
};

static const struct option_table options = {"profile run", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel profile run [OPTION]... JOB\n\n"
         "Traces some steady steps of a job and stops it. Shows the mean step, operators\n"
         "by GPU time and by memory, peak memory and findings. The trace, and a timeline\n"
         "for Perfetto or chrome://tracing, are saved in a new folder in " SAVED_RUNS_FOLDER "/.\n\n" JOB_HELP "\n\n"
         "Example: zernel profile run --steps 20 train.py --batch-size 32");
    options_print_help(&options);
    return 0;
}

/* The steps to report on, as a number list; NULL for the whole trace. */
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
    struct draft draft;
    if (draft_open(&draft, profiled->timeline, false, err) < 0)
        return -1;
    struct export export = {.out = draft.file, .path = draft.path};
    int rc = export_run(&chrome_exporter, &export, profiled->trace ? &profiled->trace : workload->words,
                        profiled->trace ? 1 : workload->count, *run, NULL, err);
    return draft_close(&draft, rc, err);
}

static void say_shortfall(struct report *report, const struct job *job, size_t steps) {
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

static int serve(struct request *request, struct error *err) {
    struct job *job = &request->job;
    if (job->workload.kind == WORKLOAD_TRACE && !job->has_steps)
        job->launch.steps = 0;
    job->launch.save = job->launch.save ?: SAVED_RUNS_FOLDER;
    job->launch.hook = torch_memory_hook();

    struct summary whole = {0}, chosen = {0};
    struct report report = {0};
    struct steady_steps steady;
    struct profiled_run profiled = {.steady = &whole, .whole = &whole};
    struct visitor visitor = operator_memory_visitor(&profiled.operator_memory);
    struct run_options run = {.steps = job->launch.step_options, .visitor = &visitor};
    int rc = output_check(&request->output, err) ?: job_analyze(job, &run, &whole, err);
    run.visitor = NULL;
    if (rc == 0 && (run.selection.steps = choose_steps(job, &whole, &steady))) {
        rc = job_analyze_again(job, &run, &chosen, err);
        profiled.steady = &chosen;
    }
    rc = rc ?: save_timeline(job, &run, &profiled, err);
    if (rc == 0) {
        operator_memory_sort(&profiled.operator_memory);
        torch_memory_read(profiled.trace ?: job->workload.words[0], &whole, &profiled.torch_memory);
        report_profile_run(&report, &profiled);
        say_shortfall(&report, job, steady.count);
        rc = output_write(&request->output, &report, err);
    }
    report_free(&report);
    operator_memory_free(&profiled.operator_memory);
    array_free(&profiled.torch_memory);
    summary_free(&chosen);
    summary_free(&whole);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.job = JOB_DEFAULTS(10)};
    int rc = job_options_parse(&options, &request, &request.job, argc, argv, err);
    rc = rc ?: request.wants_help ? print_help() : serve(&request, err);
    job_free(&request.job);
    return rc;
}

const struct command profile_run_command = {"run", "trace some steps: the waterfall, operators, memory and findings",
                                            run};
