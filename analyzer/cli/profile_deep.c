#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/job_options.h"
#include "report/profile/decoding.h"
#include "report/profile/deep.h"
#include "report/view.h"

enum { USUAL_TOP = 10, MAX_BITS = 64 };

struct request {
    struct job job;
    struct output output;
    struct decoding decoding;
    const char *model;
    bool wants_ncu, wants_help;
};

static const char *option_bits(void *field, const char *value) {
    return option_count(field, value) || *(size_t *)field > MAX_BITS ? "a number of bits from 1 to 64" : NULL;
}

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "What is shown"},
    OUTPUT_OPTIONS,
    {"ncu", NULL, "then run the job again under Nsight Compute,\nfor the kernels whose work is unknown", option_flag,
     FIELD(wants_ncu)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},

    {.help = "Estimates for a language model's decoding"},
    {"model", "MODEL", "its config.json, or a name such as llama-7b", option_text, FIELD(model)},
    {"weight-bits", "N", "bits in a projection's weight (default 16)", option_bits, FIELD(decoding.weight_bits)},
    {"context", "N", "tokens in each sequence's cache", option_count, FIELD(decoding.context)},
    {"cache-bits", "N", "bits in a cached key or value (default 16)", option_bits, FIELD(decoding.cache_bits)},
    {"decode-tokens", "N", "tokens in a step: the batch size (default 1)", option_count, FIELD(decoding.batch)},
    {"shards", "N", "GPUs that split each matrix (default 1)", option_count, FIELD(decoding.shards)},
    JOB_OPTIONS("10"),
};

static const struct option_table options = {"profile deep", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel profile deep [OPTION]... JOB\n\n"
         "Shows the top kernels' theoretical occupancy and waves and, where their shapes\n"
         "are known, how near they come to the GPU's peaks and what bounds them.\n\n" JOB_HELP "\n\n"
         "Example: zernel profile deep --model config.json --weight-bits 4 generate.py");
    options_print_help(&options);
    return 0;
}

/* All that can be refused before the job is run. */
static int check(struct request *request, struct error *err) {
    struct decoding *decoding = &request->decoding;
    if (!request->model &&
        (decoding->weight_bits || decoding->cache_bits || decoding->context || decoding->batch || decoding->shards))
        return error_set(err, "the options for decoding need --model, such as `--model config.json`");
    if (request->model && model_find(request->model, &decoding->config, err) < 0)
        return -1;
    if (request->model && decoding->config.kind != MODEL_DECODER)
        return error_set(err, "--model needs a decoder-only language model, which %s is not", request->model);
    if (request->wants_ncu && request->job.workload.kind == WORKLOAD_TRACE)
        return error_set(err, "--ncu runs the job again, so it needs a script or a command rather than a trace");
    if (request->wants_ncu && !program_find(&request->job.arena, "ncu"))
        return error_set(err, "--ncu needs Nsight Compute's ncu on the PATH; the CUDA toolkit has it in bin/");
    return output_check(&request->output, err);
}

/* The words end in NULL. Counters make a launch very slow, so only the first of each grid and block is measured. */
static const char **ncu_command(struct job *job, const char *pattern, struct error *err) {
    const char *regex = arena_printf(&job->arena, "regex:%s", pattern);
    const char *own[] = {"ncu",
                         "--set",
                         "roofline",
                         "--target-processes",
                         "all",
                         "--filter-mode",
                         "per-launch-config",
                         "--launch-count",
                         "1",
                         "--kernel-name-base",
                         "function",
                         "--kernel-name",
                         regex};
    const char **words = workload_runs(&job->workload) ? workload_command(&job->workload, &job->arena, err)
                                                       : (const char *[]){"COMMAND", NULL};
    if (!words)
        return NULL;
    size_t count = 0;
    while (words[count])
        count++;
    const char **command = arena_alloc(&job->arena, sizeof own + (count + 1) * sizeof *words);
    memcpy(mempcpy(command, own, sizeof own), words, count * sizeof *words);
    return command;
}

static void add_command(struct report *report, const char **command, bool has_job) {
    static const struct column columns[] = {
        {NULL, "", .type = COLUMN_TEXT},
        {"command", "Run", .type = COLUMN_CODE},
    };
    const char *line = "";
    for (const char **word = command; word && *word; word++)
        line = arena_printf(&report->arena, "%s%s%s", line, *line ? " " : "", shell_quoted(&report->arena, *word));
    struct table *table =
        report_add_table(report, columns, .key = "ncu", .title = "Nsight Compute", .shape = TABLE_CARDS);
    if (command)
        table_add_row(
            table, TEXT(has_job ? "To measure those kernels:" : "To measure those kernels, with your job for COMMAND:"),
            TEXT(line));
}

/* Its output goes to standard error, as the job's does. */
static int run_ncu(const char **command, struct error *err) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    int status = 0, failure = posix_spawnp(&pid, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure || waitpid(pid, &status, 0) < 0)
        return error_set(err, "cannot run ncu: %s", strerror(failure ?: errno));
    if (WIFSIGNALED(status))
        return error_set(err, "ncu was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return status ? error_set(err, "ncu failed with status %d; its messages are above", WEXITSTATUS(status)) : 0;
}

static int show(struct request *request, const struct summary *summary, struct report *report, struct error *err) {
    report_build(report, summary);
    if (report_keep_sections(report, "occupancy,roofline", err) < 0)
        return -1;
    report->closing = NULL;
    report->section = "deep";
    say_roofline(report, summary);
    say_occupancy(report, summary);
    if (request->model)
        report_decoding(report, summary, &request->decoding);
    const char *pattern = report_unknown_work(report, summary, request->output.top ?: USUAL_TOP);
    const char **command = pattern ? ncu_command(&request->job, pattern, err) : NULL;
    if (pattern && !command)
        return -1;
    add_command(report, command, workload_runs(&request->job.workload));
    if (request->wants_ncu && !command)
        report->closing = "There are no kernels of unknown work, so ncu was not run.";
    return output_write(&request->output, report, err) ?: request->wants_ncu && command ? run_ncu(command, err) : 0;
}

static int serve(struct request *request, struct error *err) {
    if (check(request, err) < 0)
        return -1;
    if (request->wants_ncu && workload_runs(&request->job.workload))
        launch_announce(&request->job.workload, 2, true);
    struct summary summary = {0};
    struct report report = {0};
    int rc = job_analyze(&request->job, NULL, &summary, err) ?: show(request, &summary, &report, err);
    report_free(&report);
    summary_free(&summary);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.job = JOB_DEFAULTS(10)};
    int rc = job_options_parse(&options, &request, &request.job, argc, argv, err);
    rc = rc ?: request.wants_help ? print_help() : serve(&request, err);
    job_free(&request.job);
    return rc;
}

const struct command profile_deep_command = {"deep", "show the top kernels' occupancy and roofline", run};
