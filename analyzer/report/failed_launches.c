/* Reports launches that CUDA refused. Their kernels never ran, so the job may be wrong as well as too fast. */
#include "knowledge/cuda_error.h"
#include "report/sections.h"

static const char *error_of(struct report *report, const struct failed_launch *failure) {
    return cuda_error_name(failure->call, failure->status) ?: report_printf(report, "error %d", failure->status);
}

void caution_of_failed_launches(struct report *report, const struct summary *summary) {
    int64_t count = array_sum(failure, &summary->failed_launches, failure->count);
    if (!count)
        return;
    const struct failed_launch *most = summary->failed_launches.items;
    bool has_site = site_has_stack(most->site);
    CAUTION(report, "%s failed and ran nothing. %s %s%s%s%s%s.%s", count_in_words(&report->arena, count, "launch"),
            most->count < count ? report_printf(report, "For %s of them the error is", units_count(most->count).text)
                                : "The error is",
            error_of(report, most), most->kernel ? ", for the kernel " : ", from ", most->kernel ?: most->call,
            has_site ? " at " : "", has_site ? most->site->brief : "",
            cuda_error_is_sticky(most->status) ? " An earlier kernel's fault leaves that error." : "");
}

void report_failed_launches(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"count", "Count", .type = COLUMN_COUNT},  {"status", NULL, .type = COLUMN_ID},
        {"error", "Error", .type = COLUMN_TEXT},   {"call", NULL, .type = COLUMN_TEXT},
        {"kernel", "Kernel", .type = COLUMN_TEXT}, SITE_COLUMNS,
    };
    struct table *table = report_add_table(report, columns, .key = "failed_launches", .title = "Failed launches",
                                           .overview_rows = MAIN_ROWS, .shape = TABLE_RANKING);
    array_each(failure, &summary->failed_launches) {
        table_add_row(table, NUMBER(failure->count), NUMBER(failure->status), TEXT(error_of(report, failure)),
                      TEXT(failure->call), TEXT(failure->kernel), SITE_CELLS(failure->site));
    }
}
