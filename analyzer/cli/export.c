#include "export/export.h"

#include "base/draft.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "render/output.h"

struct request {
    const struct exporter *exporter;
    const char *output;
    struct export export;
    struct run_options run;
    bool wants_help;
};

static const char *option_exporter(void *field, const char *value) {
    return (*(const struct exporter **)field = exporter_named(value)) ? NULL : EXPORT_FORMATS;
}

static const char *option_weight(void *field, const char *value) {
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
        if (strcmp(value, weight_name(weight)) == 0) {
            *(enum weight *)field = weight;
            return NULL;
        }
    }
    return "gpu, ops, idle or memory";
}

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "What is written"},
    {"format", "FORMAT", EXPORT_FORMATS, option_exporter, FIELD(exporter)},
    {"output", "FILE", "where to write it; csv and folded go to\nstandard output by default", option_text,
     FIELD(output), 'o'},
    {"table", "NAME", "for csv: a key of the JSON report (default\nkernels), or gpu_ops, host_calls, ...", option_text,
     FIELD(export.table)},
    {"weight", "WEIGHT", "for folded, and pprof's first view: gpu (the\ndefault), ops, idle or memory", option_weight,
     FIELD(export.weight)},

    SELECTION_OPTIONS,

    {.help = "Other"},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(run.symbols)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"export", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel export --format FORMAT [OPTION]... TRACE...\n\n"
         "Writes a trace for other tools: a timeline, a profile for flame graphs, or tables.\n\n"
         "Example: zernel export --format perfetto --steps 10-12 -o steps.pftrace trace.zst");
    options_print_help(&options);
    return 0;
}

static int serve(struct request *request, int argc, char **argv, struct error *err) {
    int first = options_parse(&options, request, argc, argv, err);
    if (first < 0)
        return -1;
    if (request->wants_help)
        return print_help();
    if (first == argc || !request->exporter)
        return error_set(err, "no %s given; try `zernel export --format perfetto trace.zst` or `zernel export --help`",
                         request->exporter ? "trace" : "format");
    if (request->export.table && request->exporter != &csv_exporter)
        return error_set(err, "--table is only for --format csv");

    const char *const *paths = (const char *const *)argv + first,
                      *output = request->output ?: request->exporter->usual_name;
    if (output && strcmp(output, "-") == 0)
        output = NULL;
    size_t count = (size_t)(argc - first);
    struct draft draft = {stdout, .name = "standard output"};
    if (selection_check(&request->run, err) < 0 ||
        (output && draft_open(&draft, output, request->output != NULL, err) < 0))
        return -1;
    for (size_t i = 0; i < count; i++)
        draft_keep_private(&draft, paths[i]);
    request->export.out = draft.file;
    request->export.path = draft.path;
    request->run.terminal = output ? terminal_for_progress() : NULL;
    int rc = export_run(request->exporter, &request->export, paths, count, request->run, stderr, err);
    rc = draft_close(&draft, rc, err);
    if (rc == 0 && output && !request->output)
        fprintf(stderr, "zernel: wrote %s\n", output);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {0};
    int rc = serve(&request, argc, argv, err);
    symbol_files_free(&request.run.symbols);
    return rc;
}

const struct command export_command = {"export", "write a trace for Perfetto, pprof, SQLite or a spreadsheet", run};
