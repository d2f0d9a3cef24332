#include "base/temporary.h"
#include "base/text.h"
#include "cli/command.h"
#include "job/setup.h"
#include "report/diff/diff.h"
#include "tune/auto/wrapper.h"
#include "tune/data_pipeline/loader_trial.h"

enum { MAX_RUNS = 3 };

struct request {
    struct job job;
    struct output output;
    const char *path;
    bool keeps_numerics, verifies, replaces, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "The wrapper"},
    {"output", "FILE", "its name (default train_optimized.py)", option_file, FIELD(path), 'o'},
    {"force", NULL, "replace that file if it exists", option_flag, FIELD(replaces)},
    {"keep-numerics", NULL, "leave out the fixes that change numerics", option_flag, FIELD(keeps_numerics)},
    {"verify", NULL, "show how its trial compares with the script", option_flag, FIELD(verifies)},
    {.help = "What is shown"},
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    JOB_OPTIONS("20"),
};

static const struct option_table options = {"optimize auto", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel optimize auto [OPTION]... SCRIPT [ARGUMENT]...\n\n"
         "Traces a PyTorch script, and writes a wrapper that runs it, untouched, with the\n"
         "fixes that the trace supports: TF32, autocast, the allocator's setting, a fused\n"
         "optimizer, pinned batches, and workers where they give the same samples. The\n"
         "wrapper is tried before it is written. Put `--` after the script to give it\n"
         "options that this command has too.\n\n"
         "Example: zernel optimize auto --verify train.py --lr 0.001");
    options_print_help(&options);
    return 0;
}

static void add_remedies(struct report *report, const struct wrapper *wrapper) {
    static const struct column fix_columns[] = {
        {"id", NULL, .type = COLUMN_TEXT},
        {NULL, "Finding", .type = COLUMN_PROSE},
        {"evidence", "Evidence", .type = COLUMN_PROSE},
        {"code", "", .type = COLUMN_CODE},
        {"changes_numerics", NULL, .type = COLUMN_FLAG},
        {"numerics", "Numerics", .type = COLUMN_PROSE},
    };
    static const struct column left_columns[] = {
        {"id", "Finding", .type = COLUMN_TEXT},
        {"reason", "Why", .type = COLUMN_PROSE},
    };
    struct table *fixes = report_add_table(report, fix_columns, .key = "fixes", .title = "Fixes", .shape = TABLE_CARDS);
    struct table *left = report_add_table(report, left_columns, .key = "left_out", .title = "Left out",
                                          .footnote = "`zernel optimize scan` gives the fix for each.");
    array_each(fix, &wrapper->fixes) {
        const struct finding *finding = fix->finding;
        if (fix->left_out)
            table_add_row(left, TEXT(finding->id), TEXT(fix->left_out));
        else
            table_add_row(fixes, TEXT(finding->id),
                          TEXT(arena_printf(&report->arena, "%s (%s)%s", finding->title, finding->id,
                                            fix->was_hidden ? ", as shows once the input keeps up" : "")),
                          TEXT(finding->evidence), TEXT(fix->code), NUMBER(fix->numerics != NULL), TEXT(fix->numerics));
    }
}

static void describe(struct report *report, const struct request *request, const struct wrapper *wrapper) {
    static const struct column columns[] = {{"path", NULL, .type = COLUMN_PATH}, {"script", NULL, .type = COLUMN_PATH}};
    const char *script = request->job.workload.words[0];
    size_t count = wrapper->fix_count, changing = 0;
    array_each(fix, &wrapper->fixes) {
        changing += !fix->left_out && fix->numerics;
    }
    if (count)
        SAY(report, "Wrote %s, with %zu fix%s. Run it in place of %s, with the same arguments.", request->path, count,
            count == 1 ? "" : "es", script);
    else
        SAY(report, "Wrote nothing: the trace of %s %s.", script,
            wrapper->fixes.count ? "has no finding left that a wrapper can fix" : "has no findings");
    if (changing)
        SAY(report, "Fixes that change numerics: %zu, which --keep-numerics would leave out.", changing);
    table_add_row(report_add_table(report, columns, .key = "wrapper", .shape = TABLE_RECORD),
                  TEXT(count ? request->path : NULL), TEXT(script));
    add_remedies(report, wrapper);
}

/* The diff cannot tell this of the findings that the input stall hid in the script. */
static void add_remaining(struct report *report, const struct wrapper *wrapper, const struct summary *wrapped) {
    static const struct column columns[] = {{"id", NULL, .type = COLUMN_TEXT}};
    struct table *table = report_add_table(report, columns, .key = "remaining");
    const char *list = NULL;
    array_each(fix, &wrapper->fixes) {
        const char *id = fix->finding->id;
        if (fix->left_out || !summary_finding(wrapped, id))
            continue;
        table_add_row(table, TEXT(id));
        list = list ? arena_printf(&report->arena, "%s, %s", list, id) : id;
    }
    SAY(report, "Findings that the wrapper still had in its trial, despite their fix: %s.", list ?: "none");
}

static int write_report(struct request *request, const struct wrapper *wrapper, const struct loader_trial *tried,
                        struct error *err) {
    struct diff diff = {.run_noise = DEFAULT_RUN_NOISE};
    struct report report = {0};
    describe(&report, request, wrapper);
    if (wrapper->fix_count)
        add_remaining(&report, wrapper, &tried->summary);
    if (wrapper->fix_count && request->verifies) {
        array_push(&diff.runs[SIDE_A], wrapper->summary);
        array_push(&diff.runs[SIDE_B], &tried->summary);
        diff_compare(&diff);
        SAY(&report, "Below, A is the script and B is the wrapper.");
        report_build_diff(&report, &diff, NAN);
        array_each(table, &report.tables) {
            if (!request->job.launch.save && strcmp((*table)->key ?: "", "runs") == 0)
                (*table)->title = NULL; /* its traces are gone */
        }
    } else {
        report_health(&report, wrapper->summary);
    }
    int rc = output_write(&request->output, &report, err);
    report_free(&report);
    diff_free(&diff);
    return rc;
}

static int plan(struct wrapper *wrapper, struct loader_trial *with_workers, const struct job *job, struct error *err) {
    wrapper_plan(wrapper);
    if (!wrapper->workers)
        return 0;
    struct loader_settings settings = {wrapper->workers, DEFAULT_PREFETCH, .pinned = true, .uses_load_ahead = true};
    bool has_failed = loader_trial_run(with_workers, job, &job->workload, &settings, err) < 0;
    if (with_workers->was_interrupted)
        return -1;
    if (has_failed)
        wrapper->workers_failure = arena_printf(&wrapper->arena, "With workers, %s.", err->message);
    else if (with_workers->workers_stop && summary_finding(&with_workers->summary, "input-stall"))
        wrapper->workers_failure = with_workers->workers_stop;
    else
        wrapper->with_workers = &with_workers->summary;
    wrapper_plan(wrapper);
    return 0;
}

/* Runs the wrapper from a temporary folder, so that one which fails replaces no file of the user's. */
static int run_wrapper(const struct request *request, struct wrapper *wrapper, struct loader_trial *tried,
                       struct error *err) {
    struct job job = request->job;
    const char *folder = setup_make_folder(&tried->arena, NULL, NULL, err);
    if (!folder)
        return -1;
    const char **words = arena_alloc(&tried->arena, job.workload.count * sizeof *words);
    job.workload.words = memcpy(words, job.workload.words, job.workload.count * sizeof *words);
    words[0] = arena_printf(&tried->arena, "%s/%s", folder, basename(request->path));
    job.launch.is_quiet = !request->verifies;
    fputs("zernel: trying the wrapper\n", stderr);
    int rc = wrapper_write(wrapper, words[0], request->job.workload.words[0], false, err);
    rc = rc ?: loader_trial_run(tried, &job, &job.workload, NULL, err);
    temporary_remove(folder);
    return rc;
}

/* Leaves only fixes that have run together. Of them autocast changes most, so it is the first to go after a failure. */
static int try_wrapper(const struct request *request, struct wrapper *wrapper, struct loader_trial *tried,
                       int runs_left, struct error *err) {
    while (wrapper->fix_count && run_wrapper(request, wrapper, tried, err) < 0) {
        if (tried->was_interrupted)
            return -1;
        const char *reason = arena_printf(&wrapper->arena, "In a trial of the wrapper, %s.", err->message);
        if (--runs_left == 0 || !wrapper_leave_out(wrapper, "no-mixed-precision", reason))
            wrapper_leave_out(wrapper, NULL, reason);
        loader_trial_free(tried);
        *tried = (struct loader_trial){0};
    }
    if (tried->tf32_stop)
        wrapper_leave_out(wrapper, "fp32-matmul", tried->tf32_stop);
    if (tried->autocast_stop)
        wrapper_leave_out(wrapper, "no-mixed-precision", tried->autocast_stop);
    return 0;
}

static int serve(struct request *request, struct error *err) {
    const struct workload *workload = &request->job.workload;
    if (workload->kind != WORKLOAD_SCRIPT)
        return error_set(err, "auto needs a Python script to wrap, as in `zernel optimize auto train.py`");
    const char *script = workload->words[0];
    if (!workload_command(workload, &request->job.arena, err) ||
        wrapper_check_path(request->path, script, request->replaces, err) < 0)
        return -1;
    launch_announce(workload, MAX_RUNS, true);

    struct loader_trial trial = {0}, with_workers = {0}, tried = {0};
    int rc = loader_trial_run(&trial, &request->job, workload, NULL, err);
    struct wrapper wrapper = {&trial.summary, trial.stats, trial.choices, trial.has_optimizer,
                              .keeps_numerics = request->keeps_numerics};
    rc = rc ?: plan(&wrapper, &with_workers, &request->job, err);
    rc = rc ?: try_wrapper(request, &wrapper, &tried, MAX_RUNS - (wrapper.workers ? 2 : 1), err);
    if (rc == 0 && wrapper.fix_count)
        rc = wrapper_write(&wrapper, request->path, script, request->replaces, err);
    rc = rc ?: write_report(request, &wrapper, &tried, err);
    wrapper_free(&wrapper);
    loader_trial_free(&tried);
    loader_trial_free(&with_workers);
    loader_trial_free(&trial);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.job = JOB_DEFAULTS(20), .path = "train_optimized.py"};
    int rc = job_options_parse(&options, &request, &request.job, argc, argv, err);
    rc = rc ?: request.wants_help ? print_help() : serve(&request, err);
    job_free(&request.job);
    return rc;
}

const struct command optimize_auto_command = {"auto", "write a wrapper that runs a script with its fixes", run};
