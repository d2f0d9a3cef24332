/* Reports why the devices were idle, and where in the program. */
#include "report/timing.h"

static const double MIN_SHOWN_SHARE = 0.001; /* of the idle time */

static bool has_steady_steps(const struct device_timeline *timeline) {
    return breakdown_sum(&timeline->steady, ALL_CATEGORIES);
}

static void list_causes(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        TIMELINE_COLUMNS,
        {"cause", NULL, .type = COLUMN_TEXT},
        {"total_ns", NULL, .type = COLUMN_DURATION},
        {"steady_ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "idle");
    array_each(timeline, &summary->timing.timelines) {
        for (enum time_category cause = FIRST_IDLE; cause < TIME_CATEGORY_COUNT; cause++)
            if (timeline->whole.category_ns[cause])
                table_add_row(table, TIMELINE_CELLS(timeline, NULL), TEXT(time_category_name(cause)),
                              NUMBER(timeline->whole.category_ns[cause]),
                              NUMBER(has_steady_steps(timeline) ? timeline->steady.category_ns[cause] : UNKNOWN));
    }
}

enum time_category largest_cause(const struct time_breakdown *first, const struct time_breakdown *second) {
    enum time_category top = FIRST_IDLE;
    for (enum time_category cause = FIRST_IDLE; cause < TIME_CATEGORY_COUNT; cause++)
        if ((COMPARE(first->category_ns[cause], first->category_ns[top])
                 ?: COMPARE(second->category_ns[cause], second->category_ns[top])) > 0)
            top = cause;
    return top;
}

/* Returns ", mostly at train.py:7 in main" if one line has half of this much idle time of a cause, and else "". */
static const char *idle_site_in_words(struct report *report, const struct summary *summary, enum time_category cause,
                                      int64_t idle_ns, bool steady) {
    array_each(row, &summary->timing.idle_sites) {
        if (row->cause == cause && row->site->file && (steady ? row->steady_ns : row->total_ns) > idle_ns / 2)
            return arena_printf(&report->arena, ", mostly %s %s", site_preposition(cause), row->site->brief);
    }
    return "";
}

static void show_causes(struct report *report, const struct summary *summary, bool has_steps) {
    static const struct column columns[] = {
        {NULL, "Idle", .type = COLUMN_DURATION},
        {NULL, "Of idle time", .type = COLUMN_SHARE, .sparse = true},
        {NULL, "Whole run", .type = COLUMN_DURATION, .expendable = 1, .sparse = true, .detail = true},
        {NULL, "Cause", .type = COLUMN_TEXT},
        {NULL, "Meaning", .type = COLUMN_PROSE},
    };
    struct time_breakdown whole = {0}, steady = {0};
    array_each(timeline, &summary->timing.timelines) {
        breakdown_add(&whole, &timeline->whole);
        breakdown_add(&steady, &timeline->steady);
    }
    struct table *table = report_add_table(report, columns, .on_request = true, .shape = TABLE_RANKING);
    table->title = has_steps ? "Why the GPU was idle in the steps after warm-up" : "Why the GPU was idle";
    int64_t whole_ns = breakdown_sum(&whole, IDLE_CATEGORIES), steady_ns = breakdown_sum(&steady, IDLE_CATEGORIES);
    for (enum time_category cause; whole.category_ns[cause = largest_cause(&steady, &whole)];) {
        int64_t idle_ns = (has_steps ? steady : whole).category_ns[cause];
        double share = share_of(idle_ns, has_steps ? steady_ns : whole_ns);
        const char *site = idle_site_in_words(report, summary, cause, idle_ns, has_steps);
        if (share >= MIN_SHOWN_SHARE || share_of(whole.category_ns[cause], whole_ns) >= MIN_SHOWN_SHARE)
            table_add_row(table, NUMBER(idle_ns), REAL(share), NUMBER(has_steps ? whole.category_ns[cause] : UNKNOWN),
                          TEXT(time_category_in_words(cause)),
                          TEXT(arena_printf(&report->arena, "%s%s", time_category_meaning(cause), site)));
        whole.category_ns[cause] = steady.category_ns[cause] = 0;
    }
}

static void list_sites(struct report *report, const struct summary *summary, bool has_steps) {
    static const struct column columns[] = {
        {"steady_ns", "In steps", .type = COLUMN_DURATION, .sparse = true},
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"count", "Gaps", .type = COLUMN_COUNT, .expendable = 1},
        {"cause", NULL, .type = COLUMN_TEXT},
        {NULL, "Cause", .type = COLUMN_TEXT},
        SITE_COLUMNS,
    };
    struct table *table =
        report_add_table(report, columns, .key = "idle_sites", .on_request = true, .shape = TABLE_RANKING);
    table->footnote = "The site is the call at fault, or else the call that ended the wait.";
    array_each(row, &summary->timing.idle_sites) {
        table_add_row(table, NUMBER(has_steps ? row->steady_ns : UNKNOWN), NUMBER(row->total_ns), NUMBER(row->gaps),
                      TEXT(time_category_name(row->cause)), TEXT(time_category_in_words(row->cause)),
                      SITE_CELLS(row->site));
        if (site_has_stack(row->site))
            table->title = "Where the GPU waited";
    }
}

void report_idle(struct report *report, const struct summary *summary) {
    bool has_steps = array_find(timeline, &summary->timing.timelines, has_steady_steps(timeline));
    list_causes(report, summary);
    show_causes(report, summary, has_steps);
    list_sites(report, summary, has_steps);
}
