#include "cli/command.h"
#include "cli/job_options.h"
#include "job/diagnostics.h"
#include "job/probe.h"
#include "report/sections.h"

struct request {
    struct diagnostics diagnostics;
    struct output output;
    bool is_probe, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"python", "PROGRAM", "the job's Python (default: python)", option_text, FIELD(diagnostics.python)},
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"probe", NULL, "only do what the small job does: one memset", option_flag, FIELD(is_probe)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"doctor", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel doctor [OPTION]...\n\n"
         "Checks the driver, GPU, CUPTI, Python and other profilers, traces a small\n"
         "job, and says how to mend what is wrong. Run it where the job will run.\n"
         "It exits with 1 if a check fails, which means that traces would lack GPU times.\n\n"
         "Example: zernel doctor --python .venv/bin/python");
    options_print_help(&options);
    return 0;
}

static size_t count_of(const struct diagnostics *diagnostics, enum check_status status) {
    size_t count = 0;
    array_each(check, &diagnostics->checks) {
        count += check->status == status;
    }
    return count;
}

static void build_report(struct report *report, const struct diagnostics *diagnostics) {
    static const char *const statuses[] = {
        [CHECK_OK] = "ok", [CHECK_WARNING] = "warning", [CHECK_FAILED] = "failed", [CHECK_SKIPPED] = "skipped"};
    static const struct column columns[] = {
        {"name", "Check", .type = COLUMN_TEXT},
        {"status", "Status", .type = COLUMN_TEXT},
        {"remedy", NULL, .type = COLUMN_TEXT},
        {"found", "Found", .type = COLUMN_PROSE},
    };
    static const struct column fix_columns[] = {{NULL, "Check", .type = COLUMN_TEXT},
                                                {NULL, "Remedy", .type = COLUMN_PROSE}};
    report->simulated = diagnostics->machine.is_simulated;
    if (report->simulated)
        CAUTION(report, "Simulated GPU: it is a model, not hardware.");
    if (!diagnostics->is_traced)
        SAY(report, "Jobs cannot be traced here. Traces from other machines can still be read.");
    else if (count_of(diagnostics, CHECK_FAILED))
        SAY(report, "Jobs can be traced here, but without GPU times.");
    else
        SAY(report, "Jobs can be traced here: LD_PRELOAD=$(zernel path) python train.py");

    struct table *checks = report_add_table(report, columns, .key = "checks", .title = "Checks");
    struct table *fixes = report_add_table(report, fix_columns, .title = "What to do");
    array_each(check, &diagnostics->checks) {
        table_add_row(checks, TEXT(check->name), TEXT(statuses[check->status]), TEXT(check->fix), TEXT(check->found));
        if (check->fix)
            table_add_row(fixes, TEXT(check->name), TEXT(check->fix));
    }
}

static int examine(struct request *request, struct error *err) {
    struct diagnostics *diagnostics = &request->diagnostics;
    struct report report = {0};
    if (diagnostics->python && !program_find(&diagnostics->arena, diagnostics->python))
        return error_set(err, "--python %s is not a program that can be run", diagnostics->python);
    diagnostics_run(diagnostics);
    build_report(&report, diagnostics);
    int rc = output_write(&request->output, &report, err) ?: count_of(diagnostics, CHECK_FAILED) > 0;
    report_free(&report);
    return rc;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.diagnostics.launch = job_run};
    int first = options_parse(&options, &request, argc, argv, err);
    if (first < 0)
        return -1;
    if (request.wants_help)
        return print_help();
    if (first < argc)
        return error_set(err, "unexpected argument '%s'; see `zernel doctor --help`", argv[first]);
    int rc = request.is_probe ? probe_run(err) : examine(&request, err);
    diagnostics_free(&request.diagnostics);
    return rc;
}

const struct command doctor_command = {"doctor", "check that jobs can be traced here, and say what to mend", run};
