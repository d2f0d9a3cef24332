#include "report/diff/diff.h"
#include "tune/auto/wrapper.h"

static void add_fixes(struct report *report, const struct wrapper *wrapper) {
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
                          TEXT(report_printf(report, "%s (%s)%s", finding->title, finding->id,
                                             fix->was_hidden ? ", as shows once the input keeps up" : "")),
                          TEXT(finding->evidence), TEXT(fix->code), NUMBER(fix->numerics != NULL), TEXT(fix->numerics));
    }
}

static void add_overview(struct report *report, const struct wrapper *wrapper, const char *script) {
    static const struct column columns[] = {{"path", NULL, .type = COLUMN_PATH}, {"script", NULL, .type = COLUMN_PATH}};
    size_t count = wrapper->fix_count;
    size_t changing = array_count_if(fix, &wrapper->fixes, !fix->left_out && fix->numerics);
    if (count)
        HEADLINE(report, "Wrote %s, with %zu fix%s. Run it in place of %s, with the same arguments.",
                 wrapper->options->path, count, count == 1 ? "" : "es", script);
    else
        HEADLINE(report, "Wrote nothing: the trace of %s %s.", script,
                 wrapper->fixes.count ? "has no finding left that a wrapper can fix" : "has no findings");
    if (changing)
        HEADLINE(report, "Fixes that change numerics: %zu, which --keep-numerics would leave out.", changing);
    table_add_row(report_add_table(report, columns, .key = "wrapper", .shape = TABLE_RECORD),
                  TEXT(count ? wrapper->options->path : NULL), TEXT(script));
    add_fixes(report, wrapper);
}

/* Lists the findings that remain despite their fix. The diff cannot, for those that the input stall hid in the
 * script. */
static void add_remaining(struct report *report, const struct wrapper *wrapper, const struct run_result *wrapped) {
    static const struct column columns[] = {{"id", NULL, .type = COLUMN_TEXT}};
    struct table *table = report_add_table(report, columns, .key = "remaining");
    const char *list = NULL;
    array_each(fix, &wrapper->fixes) {
        const char *id = fix->finding->id;
        if (fix->left_out || !run_finding(wrapped, id))
            continue;
        table_add_row(table, TEXT(id));
        text_append(&report->arena, &list, ", ", "%s", id);
    }
    HEADLINE(report, "Findings that the wrapper still had in its trial, despite their fix: %s.", list ?: "none");
}

void report_wrapper(struct report *report, const struct wrapper *wrapper, const char *script,
                    const struct run_result *wrapped, bool has_traces) {
    add_overview(report, wrapper, script);
    if (wrapper->fix_count)
        add_remaining(report, wrapper, wrapped);
    if (!wrapper->fix_count || !wrapper->options->verifies) {
        report_health(report, wrapper->original->run);
        return;
    }
    struct diff diff = {.run_noise = DEFAULT_RUN_NOISE};
    array_push(&diff.runs[SIDE_A], wrapper->original->run);
    array_push(&diff.runs[SIDE_B], wrapped);
    diff_compare(&diff);
    HEADLINE(report, "Below, A is the script and B is the wrapper.");
    report_build_diff(report, &diff, NAN);
    diff_free(&diff);
    if (!has_traces)
        report_table(report, "runs")->title = NULL; /* it would list traces that have been deleted */
}
