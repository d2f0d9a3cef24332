#include "report/diff/diff.h"

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "render/output.h"
#include "report/figures/figures.h"
#include "run/overlap.h"

enum { EXIT_GATE_FAILED = 1 };

typedef ARRAY(const char *) path_list;

struct request {
    struct run_options run;
    struct output output;
    path_list paths[SIDE_COUNT]; /* the first of each is left for A or B itself */
    double fail_above, noise;
    bool wants_help;
};

/* The sign is required, since 0.05 could as well mean 5% as 0.05%. */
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

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "The comparison"},
    {"fail-above", "PERCENT", "exit with 1 if B is slower by more than this,\nand beyond the noise", parse_percentage,
     FIELD(fail_above)},
    {"noise", "PERCENT", "how much like runs differ, as a standard\ndeviation (default 1.5%)", parse_percentage,
     FIELD(noise)},
    {"rerun-a", "TRACE", "another run of A, to measure the noise between\nruns; may be repeated", parse_rerun,
     FIELD(paths[SIDE_A])},
    {"rerun-b", "TRACE", "the same for B", parse_rerun, FIELD(paths[SIDE_B])},

    {.help = "What is shown"},
    OUTPUT_OPTIONS,
    SELECTION_OPTIONS,

    {.help = "Other"},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(run.symbols)},
    {"threads", "N", "how many cores to keep busy (default: all)", option_count, FIELD(run.threads)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"diff", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel diff [OPTION]... A B\n\n"
         "Says how the step time changed from run A to run B, whether that is more than\n"
         "noise, and what explains it. Each is a trace that `zernel analyze` reads, or a\n"
         "folder of them. A selection applies to both.");
    options_print_help(&options);
    return 0;
}

static int compare(const struct request *request, struct diff *diff, struct error *err) {
    struct report report = {0};
    diff_compare(diff);
    report_build_diff(&report, diff, request->fail_above);
    if (output_is_page(&request->output))
        report_add_diff_figures(&report, diff);
    int rc = output_write(&request->output, &report, err);
    report_free(&report);
    if (rc < 0 || isnan(request->fail_above))
        return rc;
    return diff_regression(diff, request->fail_above) ? EXIT_GATE_FAILED : 0;
}

static int check_distinct(const struct request *request, struct error *err) {
    path_list all = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        array_append(&all, &request->paths[side]);
    int rc = runs_check_distinct(all.items, all.count, err);
    array_free(&all);
    return rc;
}

static int read_and_compare(const struct request *request, struct error *err) {
    size_t count = request->paths[SIDE_A].count + request->paths[SIDE_B].count;
    struct summary *summaries = xcalloc(count, sizeof *summaries), *next = summaries;
    struct diff diff = {.run_noise = request->noise};
    int rc = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        array_each(path, &request->paths[side]) {
            rc = rc ?: run_analyze(path, 1, &request->run, next, err);
            array_push(&diff.runs[side], next++);
        }
    }
    rc = rc ?: compare(request, &diff, err);
    diff_free(&diff);
    for (size_t i = 0; i < count; i++)
        summary_free(&summaries[i]);
    free(summaries);
    return rc;
}

static int serve(struct request *request, int argc, char **argv, struct error *err) {
    int first = options_parse(&options, request, argc, argv, err);
    if (first < 0)
        return -1;
    if (request->wants_help)
        return print_help();
    if (argc - first != SIDE_COUNT)
        return error_set(err, "diff takes two traces, not %d; %s", argc - first,
                         argc - first < SIDE_COUNT
                             ? "try `zernel diff before.zst after.zst`"
                             : "give a run's ranks as one folder, and reruns with --rerun-a and --rerun-b");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        request->paths[side].items[0] = argv[first + (int)side];
    request->run.terminal = terminal_for_progress();
    request->run.wants_timeline = output_is_page(&request->output);
    return output_check(&request->output, err) ?: selection_check(&request->run, err) ?: check_distinct(request, err) ?: read_and_compare(request, err);
}

static int diff(int argc, char **argv, struct error *err) {
    struct request request = {.fail_above = NAN, .noise = DEFAULT_RUN_NOISE};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        array_push(&request.paths[side], NULL);
    int rc = serve(&request, argc, argv, err);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        array_free(&request.paths[side]);
    symbol_files_free(&request.run.symbols);
    return rc;
}

const struct command diff_command = {"diff", "compare two runs, and explain the change", diff};
