#include "cli/command.h"
#include "cli/selection_options.h"
#include "digest/digest.h"
#include "report/charts/charts.h"
#include "report/view.h"

static struct { const char *sections, *sort; } options;

static const char *parse_what_if(void *field, const char *value) {
    return what_ifs_add(field, value);
}

static const struct option_row rows[] = {
    {.help = "What is shown"},
    REPORT_OPTIONS,
    {"sort", "COLUMN", "order rankings by total, count, mean, max, ...", option_text, .field = &options.sort},
    {"section", "NAME,...", "show these in detail, such as kernels,memory\nor all, instead of the overview",
     option_text, .field = &options.sections},
    {"what-if", "CHANGE",
     "predict the step after kernels=2x, host=2x,\ncopies=2x, CATEGORY=2x, KERNEL=2x, fix=ID or\nfix=all; may be repeated",
     parse_what_if, REQUEST(run.what_ifs)},

    SELECTION_OPTIONS,
    TOKEN_OPTIONS,

    {.help = "Other"},
    SYMBOLS_OPTION,
    THREADS_OPTION,
    HELP_OPTION,
    {"version", NULL, "show the version", option_flag, REQUEST(wants_version)},
};

static bool wants_charts(const struct request *request) {
    return output_is_page(&request->output) && strcmp(options.sections ?: "all", "all") == 0;
}

static int fill_report(struct report *report, const struct run_result *run, const struct request *request,
                       struct error *err) {
    report_build(report, run);
    if (options.sections && report_keep_sections(report, options.sections, err) < 0)
        return -1;
    if (wants_charts(request))
        report_add_charts(report, run);
    else if (!options.sections)
        report_name_hidden_sections(report);
    return options.sort ? report_sort(report, options.sort, err) : 0;
}

/* Tries --section and --sort on an empty report, so that a typo is found before minutes of analysis. */
static int check_names(const struct request *request, struct error *err) {
    struct report report = {0};
    int rc = fill_report(&report, &(struct run_result){0}, request, err);
    report_free(&report);
    return rc;
}

static int analyze(struct request *request, struct error *err) {
    bool has_digests = array_find(path, array_view(request->operands, request->operand_count), path_has_digests(*path));
    return (has_digests ? digests_merge : run_analyze)(request->operands, request->operand_count, &request->run,
                                                       &request->result, err);
}

static int build_report(struct request *request, struct error *err) {
    if (check_names(request, err) < 0)
        return -1;
    request->run.terminal = terminal_for_progress();
    request->run.wants_flame_graph = request->run.wants_timeline = wants_charts(request);
    if (analyze(request, err) < 0)
        return -1;
    return fill_report(&request->report, &request->result, request, err);
}

const struct command analyze_command = {
    .name = "analyze",
    .purpose = "report where a trace's GPU time and memory went",
    .usage = "Usage: zernel analyze [OPTION]... TRACE...\n"
             "       zernel-analyze [OPTION]... TRACE...\n\n"
             "Reports where a job's GPU time and memory went. A TRACE is a Zernel trace\n"
             "(trace.zst) or pack, torch.profiler's JSON, an Nsight Systems SQLite export,\n"
             "a digest, or a folder of them. Several make one report.",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_TRACES,
    .build_report = build_report,
};
