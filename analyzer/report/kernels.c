/* Reports kernels, one by one and by category. */
#include "report/sections.h"

void report_kernels(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"share", "Of kernels", .type = COLUMN_SHARE, .sparse = true},
        {"count", "Count", .type = COLUMN_COUNT},
        {"mean_ns", "Mean", .type = COLUMN_DURATION, .expendable = 2, .sparse = true},
        {"min_ns", "Min", .type = COLUMN_DURATION, .expendable = 5, .sparse = true, .detail = true},
        {"p95_ns", "p95", .type = COLUMN_DURATION, .expendable = 4, .sparse = true, .detail = true},
        {"max_ns", "Max", .type = COLUMN_DURATION, .expendable = 3, .sparse = true, .detail = true},
        {"category", "Category", .type = COLUMN_TEXT, .expendable = 1},
        {"precision", "Type", .type = COLUMN_TEXT, .sparse = true},
        {"short_name", "Kernel", .type = COLUMN_TEXT},
        {"name", NULL, .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(report, columns, .key = "kernels", .title = "Kernels",
                                           .overview_rows = MAIN_ROWS, .shape = TABLE_RANKING);
    int64_t all_ns = kernel_time(summary);
    array_each(kernel, &summary->kernels) {
        const struct histogram *durations = &kernel->durations;
        int64_t total_ns = durations->count ? durations->total : UNKNOWN;
        table_add_row(table, NUMBER(total_ns), REAL(share_of(total_ns, all_ns)), NUMBER(kernel->count),
                      NUMBER(histogram_mean(durations)), NUMBER(histogram_percentile(durations, 0)),
                      NUMBER(histogram_percentile(durations, 95)), NUMBER(histogram_percentile(durations, 100)),
                      TEXT(category_name(kernel->facts->category)), TEXT(precision_name(kernel->facts->precision)),
                      TEXT(kernel->facts->short_name), TEXT(kernel->name));
    }
}

struct category_total {
    enum kernel_category category;
    int64_t count, timed_count, total_ns;
    int64_t by_precision[PRECISION_COUNT];
};

static int by_time(const void *left, const void *right) {
    const struct category_total *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->count, a->count) ?: COMPARE(a->category, b->category);
}

static void rank_categories(const struct summary *summary, struct category_total totals[CATEGORY_COUNT]) {
    for (int category = 0; category < CATEGORY_COUNT; category++)
        totals[category] = (struct category_total){.category = category};
    array_each(kernel, &summary->kernels) {
        struct category_total *total = &totals[kernel->facts->category];
        total->count += kernel->count;
        total->timed_count += kernel->durations.count;
        accumulate(&total->total_ns, kernel->durations.total);
        accumulate(&total->by_precision[kernel->facts->precision], kernel->durations.total);
    }
    qsort(totals, CATEGORY_COUNT, sizeof *totals, by_time);
}

/* Returns the precision that most of the category's time is known to be in, or NULL. */
static const char *main_precision(const struct category_total *total) {
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        if (total->by_precision[precision] > total->total_ns / 2)
            return precision_name(precision);
    return NULL;
}

void report_categories(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"share", "Of kernels", .type = COLUMN_SHARE, .sparse = true},
        {NULL, "", .type = COLUMN_BAR, .expendable = 2, .sparse = true},
        {"count", "Count", .type = COLUMN_COUNT, .expendable = 1},
        {"precision", "Mostly", .type = COLUMN_TEXT, .sparse = true},
        {"category", "Category", .type = COLUMN_TEXT},
    };
    struct table *table =
        report_add_table(report, columns, .key = "categories", .on_request = true, .shape = TABLE_RANKING);
    struct category_total totals[CATEGORY_COUNT];
    rank_categories(summary, totals);
    int64_t all_ns = kernel_time(summary), unclassified_ns = 0;
    for (const struct category_total *total = totals; total < totals + CATEGORY_COUNT && total->count; total++) {
        int64_t total_ns = total->timed_count ? total->total_ns : UNKNOWN;
        double share = share_of(total_ns, all_ns);
        table_add_row(table, NUMBER(total_ns), REAL(share), REAL(share), NUMBER(total->count),
                      TEXT(main_precision(total)), TEXT(category_name(total->category)));
        if (total->category == CATEGORY_OTHER)
            unclassified_ns = total->total_ns;
        else
            table->title = "Kernels by category";
    }
    if (unclassified_ns)
        table->footnote = report_printf(report, "%s of kernel time is unclassified (\"other\").",
                                        units_share(share_of(unclassified_ns, all_ns)).text);
}

void headline_categories(struct report *report, const struct summary *summary) {
    enum { MAX_NAMED = 3 };
    static const double MIN_SHARE = 0.05;

    struct category_total totals[CATEGORY_COUNT];
    rank_categories(summary, totals);
    int64_t all_ns = kernel_time(summary);
    if (!all_ns || (totals[0].category == CATEGORY_OTHER && !totals[1].total_ns))
        return;
    const char *list = NULL;
    for (int i = 0; i < MAX_NAMED && share_of(totals[i].total_ns, all_ns) >= (i ? MIN_SHARE : 0); i++)
        text_append(&report->arena, &list, ", ", "%s %s", units_share(share_of(totals[i].total_ns, all_ns)).text,
                    totals[i].category == CATEGORY_OTHER ? "unclassified" : category_name(totals[i].category));
    HEADLINE(report, "Kernel time was %s.", list ?: "");
}
