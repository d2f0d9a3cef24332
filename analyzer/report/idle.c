/* Reports why the devices were idle, and where in the program. */
#include "report/timing.h"

static const double MIN_SHOWN_SHARE = 0.001;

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

struct table *report_idle_causes(struct report *report, const struct summary *summary, const struct step_group *main) {
    static const struct column columns[] = {
        {NULL, "Idle", .type = COLUMN_DURATION, .expendable = 1},
        {NULL, "Of step", .type = COLUMN_SHARE, .sparse = true},
        {"share", "Of span", .type = COLUMN_SHARE, .sparse = true},
        {"cause", NULL, .type = COLUMN_TEXT},
        {NULL, "Cause", .type = COLUMN_TEXT},
        {"site", NULL, .type = COLUMN_TEXT},
        {NULL, "Top site", .type = COLUMN_TEXT, .sparse = true},
        {NULL, "Meaning", .type = COLUMN_PROSE, .detail = true},
    };
    struct table *table = report_add_table(report, columns, .title = "Why the GPU was idle", .shape = TABLE_RANKING);
    table->footnote = summary->devices.count > 1 ? "These are means over all the GPUs." : NULL;
    bool by_step = main && !main->warm_up;
    struct time_tree tree = time_tree_of_all_devices(summary, by_step, by_step ? main->kind : STEP_OTHER);
    array_each(node, &tree.nodes) {
        double share = share_of(node->ns, tree.step.ns);
        if (node->kind != NODE_TIME_CATEGORY || !node->is_idle || share < MIN_SHOWN_SHARE)
            continue;
        const struct time_node *top = time_tree_largest(&tree, NODE_PART, CATEGORY_BIT(node->part.category));
        const struct site *site = top ? top->part.site : NULL;
        site = site && site_has_stack(site) ? site : NULL;
        table_add_row(table, NUMBER(node->ns), REAL(by_step ? share : NAN), REAL(by_step ? NAN : share),
                      TEXT(node->name), TEXT(node->label), TEXT(site ? site->label : NULL),
                      TEXT(site ? site->brief : NULL), TEXT(time_category_meaning(node->part.category)));
    }
    time_tree_free(&tree);
    return table;
}

static void list_sites(struct report *report, const struct summary *summary) {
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
    table->footnote = "The site is the sampled line or the call at fault, or else the call that ended the wait.";
    bool has_steps = array_find(timeline, &summary->timing.timelines, has_steady_steps(timeline));
    array_each(row, &summary->timing.idle_sites) {
        table_add_row(table, NUMBER(has_steps ? row->steady_ns : UNKNOWN), NUMBER(row->total_ns), NUMBER(row->gaps),
                      TEXT(time_category_name(row->cause)), TEXT(time_category_in_words(row->cause)),
                      SITE_CELLS(row->site));
        if (site_has_stack(row->site))
            table->title = "Where the GPU waited";
    }
}

void report_idle(struct report *report, const struct run_result *run) {
    list_causes(report, &run->summary);
    report_idle_causes(report, &run->summary, run->tree.step.group)->on_request = true;
    list_sites(report, &run->summary);
}
