#include "report/diff/diff.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "report/charts/charts.h"
#include "run/discover.h"
#include "run/overlap.h"

enum { EXIT_GATE_FAILED = 1 };

static struct {
    double fail_above, noise;
    path_list reruns[SIDE_COUNT];
} options = {.fail_above = NAN, .noise = DEFAULT_RUN_NOISE};

/* The percent sign is required, since 0.05 could mean either 5% or 0.05%. */
static const char *parse_percentage(void *field, const char *value) {
    char *end;
    *(double *)field = strtod(value, &end) / 100;
    bool is_number = end > value && end == value + strspn(value, "0123456789.");
    return is_number && strcmp(end, "%") == 0 && *(double *)field <= 100 ? NULL : "a percentage, such as 5%";
}

static const char *parse_rerun(void *field, const char *value) {
    array_push((path_list *)field, value);
    return NULL;
}

static const struct option_row rows[] = {
    {.help = "The comparison"},
    {"fail-above", "PERCENT", "exit with 1 if B is slower by more than this,\nand beyond the noise", parse_percentage,
     .field = &options.fail_above},
    {"noise", "PERCENT", "how much like runs differ, as a standard\ndeviation (default 1.5%)", parse_percentage,
     .field = &options.noise},
    {"rerun-a", "TRACE", "another run of A, to measure the noise between\nruns; may be repeated", parse_rerun,
     .field = &options.reruns[SIDE_A]},
    {"rerun-b", "TRACE", "the same for B", parse_rerun, .field = &options.reruns[SIDE_B]},

    {.help = "What is shown"},
    REPORT_OPTIONS,
    SELECTION_OPTIONS,

    {.help = "Other"},
    SYMBOLS_OPTION,
    THREADS_OPTION,
    HELP_OPTION,
};

static int compare(struct request *request, struct diff *diff, const path_list *paths, struct error *err) {
    request->run.terminal = terminal_for_progress();
    request->run.wants_timeline = output_is_page(&request->output);
    for (size_t i = 0; i < paths->count; i++) {
        struct run_result *run = job_new_run(&request->job);
        if (run_analyze(&paths->items[i], 1, &request->run, run, err) < 0)
            return -1;
        array_push(&diff->runs[i <= options.reruns[SIDE_A].count ? SIDE_A : SIDE_B], run);
    }
    diff_compare(diff);
    report_build_diff(&request->report, diff, options.fail_above);
    if (output_is_page(&request->output))
        report_add_diff_charts(&request->report, diff);
    return !isnan(options.fail_above) && diff_regression(diff, options.fail_above) ? EXIT_GATE_FAILED : 0;
}

static int build_report(struct request *request, struct error *err) {
    if (request->operand_count != SIDE_COUNT)
        return error_set(err, "diff takes two traces, not %zu; %s", request->operand_count,
                         request->operand_count < SIDE_COUNT
                             ? "try `zernel diff before.zst after.zst`"
                             : "give a run's ranks as one folder, and reruns with --rerun-a and --rerun-b");
    path_list paths = {0}; /* A and its reruns, then B and its reruns */
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        array_push(&paths, request->operands[side]);
        array_append(&paths, &options.reruns[side]);
    }
    struct diff diff = {.run_noise = options.noise};
    int status = runs_check_distinct(paths.items, paths.count, err) < 0 ? -1 : compare(request, &diff, &paths, err);
    diff_free(&diff);
    array_free(&paths);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .purpose = "compare two runs, and explain the change",
    .usage = "Usage: zernel diff [OPTION]... A B\n\n"
             "Says how the step time changed from run A to run B, whether that is more than\n"
             "noise, and what explains it. Each is a trace that `zernel analyze` reads, or a\n"
             "folder of them. A selection applies to both.",
    .options = {rows, COUNT_OF(rows)},
    .build_report = build_report,
};
