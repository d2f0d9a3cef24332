/* Adds a stacked bar of time categories for the time tree's step on each GPU, or on each side of a diff. */
#include "report/charts/charts.h"

enum { MAX_BARS = 16 };

/* Adds the categories' legend, and returns the table for the bars. */
static struct table *add_tables(struct report *report) {
    static const struct column legend_columns[] = {
        {"key", NULL, .type = COLUMN_TEXT},
        {"name", NULL, .type = COLUMN_TEXT},
        {"idle", NULL, .type = COLUMN_FLAG},
        {"meaning", NULL, .type = COLUMN_TEXT},
    };
    static const struct column columns[] = {
        {"is_step", NULL, .type = COLUMN_FLAG},
        {"bar", NULL, .type = COLUMN_TEXT},
        {"category", NULL, .type = COLUMN_TEXT},
        {"ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *legend = report_add_table(report, legend_columns, .chart = "categories");
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        table_add_row(legend, TEXT(time_category_name(category)), TEXT(time_category_in_words(category)),
                      NUMBER(category >= FIRST_IDLE), TEXT(time_category_meaning(category)));
    return report_add_table(report, columns, .chart = "breakdown");
}

static void add_bar(struct table *table, bool is_step, const char *bar, const struct time_breakdown *breakdown) {
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        if (breakdown->category_ns[category])
            table_add_row(table, NUMBER(is_step), TEXT(bar), TEXT(time_category_name(category)),
                          NUMBER(breakdown->category_ns[category]));
}

void chart_breakdown(struct report *report, const struct run_result *run, const plotted_process_list *processes) {
    struct table *table = add_tables(report);
    const struct step_group *main =
        run->tree.step.group && !run->tree.step.group->warm_up ? run->tree.step.group : NULL;
    if (run->summary.devices.count < 2)
        return;
    struct time_tree mean = time_tree_of_all_devices(&run->summary, main, main ? main->kind : STEP_OTHER);
    add_bar(table, main, "Mean of the GPUs", &mean.step.breakdown);
    time_tree_free(&mean);

    size_t bars = 0;
    array_each(timeline, &run->summary.timing.timelines) {
        const struct step_group *group = main ? timeline_group(timeline, main->kind, false) : NULL;
        array_each(plotted, processes) {
            if (timeline->process == plotted->process && (group || !main) && bars++ < MAX_BARS)
                add_bar(table, main, plotted_device_label(report, plotted, timeline),
                        group ? &group->device : &timeline->whole);
        }
    }
}

void chart_diff_breakdown(struct report *report, const struct diff *diff) {
    struct table *table = add_tables(report);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct time_breakdown breakdown = {0};
        array_each(part, &diff->time_categories) {
            breakdown.category_ns[part->category] = part->ns[side];
        }
        add_bar(table, diff->by_step, side == SIDE_A ? "A" : "B", &breakdown);
    }
}
