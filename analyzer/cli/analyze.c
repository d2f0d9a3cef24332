#include "cli/command.h"
#include "cli/selection_options.h"
#include "digest/digest.h"
#include "render/output.h"
#include "report/figures/figures.h"
#include "report/view.h"

struct request {
    struct run_options run;
    struct output output;
    const char *sections, *sort;
    bool wants_help, wants_version;
};

static const char *parse_what_if(void *field, const char *value) {
    return what_ifs_add(field, value);
}

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "What is shown"},
    OUTPUT_OPTIONS,
    {"sort", "COLUMN", "order rankings by total, count, mean, max, ...", option_text, FIELD(sort)},
    {"section", "NAME,...", "show these in detail, such as kernels,memory\nor all, instead of the overview",
     option_text, FIELD(sections)},
    {"what-if", "CHANGE",
     "predict the step after kernels=2x, host=2x,\ncopies=2x, CATEGORY=2x, KERNEL=2x, fix=ID or\nfix=all; may be repeated",
     parse_what_if, FIELD(run.what_ifs)},

    SELECTION_OPTIONS,
    TOKEN_OPTIONS,

    {.help = "Other"},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(run.symbols)},
    {"threads", "N", "how many cores to keep busy (default: all)", option_count, FIELD(run.threads)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    {"version", NULL, "show the version", option_flag, FIELD(wants_version)},
};

static const struct option_table options = {"analyze", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel analyze [OPTION]... TRACE...\n"
         "       zernel-analyze [OPTION]... TRACE...\n\n"
         "Reports where a job's GPU time and memory went. A TRACE is a Zernel trace\n"
         "(trace.zst) or pack, torch.profiler's JSON, an Nsight Systems SQLite export,\n"
         "a digest, or a folder of them. Several make one report.");
    options_print_help(&options);
    return 0;
}

static bool wants_figures(const struct request *request) {
    return output_is_page(&request->output) && strcmp(request->sections ?: "all", "all") == 0;
}

static int build_report(struct report *report, const struct summary *summary, const struct request *request,
                        struct error *err) {
    report_build(report, summary);
    if (request->sections && report_keep_sections(report, request->sections, err) < 0)
        return -1;
    if (wants_figures(request))
        report_add_figures(report, summary);
    else if (!request->sections)
        report_offer_sections(report);
    return request->sort ? report_sort(report, request->sort, err) : 0;
}

/* Tries the names on a report of nothing, so that a slip is not found only after minutes of work. */
static int check_names(const struct request *request, struct error *err) {
    struct report report = {0};
    int rc = build_report(&report, &(struct summary){0}, request, err);
    report_free(&report);
    return rc;
}

static int summarize(const char *const *paths, size_t count, const struct run_options *run, struct summary *summary,
                     struct error *err) {
    for (size_t i = 0; i < count; i++)
        if (digests_lie_at(paths[i]))
            return digests_merge(paths, count, run, summary, err);
    return run_analyze(paths, count, run, summary, err);
}

static int serve(struct request *request, int argc, char **argv, struct error *err) {
    int first = options_parse(&options, request, argc, argv, err);
    if (first < 0)
        return -1;
    if (request->wants_help)
        return print_help();
    if (request->wants_version)
        return print_version();
    if (first == argc)
        return error_set(err, "no trace given; try `zernel analyze trace.zst` or `zernel analyze --help`");
    if (output_check(&request->output, err) < 0 || selection_check(&request->run, err) < 0 ||
        check_names(request, err) < 0)
        return -1;

    struct summary summary = {0};
    struct report report = {0};
    request->run.terminal = terminal_for_progress();
    request->run.wants_profile = request->run.wants_timeline = wants_figures(request);
    int rc = summarize((const char *const *)argv + first, (size_t)(argc - first), &request->run, &summary, err);
    rc = rc ?: build_report(&report, &summary, request, err) ?: output_write(&request->output, &report, err);
    report_free(&report);
    summary_free(&summary);
    return rc;
}

static int analyze(int argc, char **argv, struct error *err) {
    struct request request = {0};
    int rc = serve(&request, argc, argv, err);
    symbol_files_free(&request.run.symbols);
    what_ifs_free(&request.run.what_ifs);
    return rc;
}

const struct command analyze_command = {"analyze", "report where a trace's GPU time and memory went", analyze};
