#include "export/export.h"
#include "base/output_file.h"
#include "cli/command.h"
#include "cli/selection_options.h"

static struct {
    const struct exporter *exporter;
    const char *output;
    struct export export;
} options;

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

static const struct option_row rows[] = {
    {.help = "What is written"},
    {"format", "FORMAT", EXPORT_FORMATS, option_exporter, .field = &options.exporter},
    {"output", "FILE", "where to write it; csv and folded go to\nstandard output by default", option_text,
     .field = &options.output, .letter = 'o'},
    {"table", "NAME", "for csv: a key of the JSON report (default\nkernels), or gpu_ops, host_calls, ...", option_text,
     .field = &options.export.table},
    {"weight", "WEIGHT", "for folded, and pprof's first view: gpu (the\ndefault), ops, idle or memory", option_weight,
     .field = &options.export.weight},

    SELECTION_OPTIONS,

    {.help = "Other"},
    SYMBOLS_OPTION,
    HELP_OPTION,
};

static int run(struct request *request, struct error *err) {
    if (!request->operand_count || !options.exporter)
        return error_set(err, "no %s given; try `zernel export --format perfetto trace.zst` or `zernel export --help`",
                         options.exporter ? "trace" : "format");
    if (options.export.table && options.exporter != &csv_exporter)
        return error_set(err, "--table is only for --format csv");

    const char *output = options.output ?: options.exporter->default_file;
    if (output && strcmp(output, "-") == 0)
        output = NULL;
    struct output_file written = {stdout, .name = "standard output"};
    if (output && output_file_open(&written, output, options.output != NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < request->operand_count; i++)
        output_file_keep_private(&written, request->operands[i]);
    options.export.out = written.file;
    options.export.path = written.path;
    request->run.terminal = output ? terminal_for_progress() : NULL;
    int rc = export_run(options.exporter, &options.export, request->operands, request->operand_count, request->run,
                        stderr, err);
    rc = output_file_close(&written, rc, err);
    if (rc == 0 && output && !options.output)
        fprintf(stderr, "zernel: wrote %s\n", output);
    return rc;
}

const struct command export_command = {
    .name = "export",
    .purpose = "write a trace for Perfetto, pprof, SQLite or a spreadsheet",
    .usage = "Usage: zernel export --format FORMAT [OPTION]... TRACE...\n\n"
             "Writes a trace for other tools: a timeline, a profile for flame graphs, or tables.\n\n"
             "Example: zernel export --format perfetto --steps 10-12 -o steps.pftrace trace.zst",
    .options = {rows, COUNT_OF(rows)},
    .run = run,
};
