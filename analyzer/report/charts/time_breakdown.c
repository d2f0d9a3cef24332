/* What the GPUs' time went to: the kinds of busy time and the causes of idle time, as stacked bars. */
#include "report/charts/charts.h"
#include "report/timing.h"

enum { MAX_LANES = 16 };

static struct table *begin(struct report *report) {
    static const struct column legend_columns[] = {
        {"use", NULL, .type = COLUMN_TEXT},
        {"name", NULL, .type = COLUMN_TEXT},
        {"meaning", NULL, .type = COLUMN_TEXT},
    };
    static const struct column columns[] = {
        {"basis", NULL, .type = COLUMN_TEXT},
        {"bar", NULL, .type = COLUMN_TEXT},
        {"use", NULL, .type = COLUMN_TEXT},
        {"ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *legend = report_add_table(report, legend_columns, .figure = "use_legend");
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        table_add_row(legend, TEXT(time_category_name(category)), TEXT(time_category_in_words(category)),
                      TEXT(time_category_meaning(category)));
    return report_add_table(report, columns, .figure = "uses");
}

static void add_bar(struct table *table, const char *basis, const char *bar, struct time_breakdown usage) {
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        if (usage.category_ns[category])
            table_add_row(table, TEXT(basis), TEXT(bar), TEXT(time_category_name(category)),
                          NUMBER(usage.category_ns[category]));
}

static struct time_breakdown divided(struct time_breakdown usage, int64_t count) {
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        usage.category_ns[category] /= count;
    return usage;
}

/* Empty if the timeline has no steps. */
static struct time_breakdown mean_step(const struct device_timeline *timeline) {
    const struct step_group *group = timeline_main_group(timeline);
    return group ? group->device : (struct time_breakdown){0};
}

static struct time_breakdown whole_span(const struct device_timeline *timeline) {
    return timeline->whole;
}

static void add_bars(struct report *report, struct table *table, const struct summary *summary,
                     const plotted_process_list *sitters, const char *basis,
                     struct time_breakdown (*usage_of)(const struct device_timeline *)) {
    struct time_breakdown all = {0};
    int64_t count = 0, shown = 0;
    array_each(timeline, &summary->timing.timelines) {
        struct time_breakdown usage = usage_of(timeline);
        breakdown_add(&all, &usage);
        count += breakdown_sum(&usage, ALL_CATEGORIES) > 0;
    }
    if (count > 1)
        add_bar(table, basis, arena_printf(&report->arena, "Mean of %ld GPUs", count), divided(all, count));
    array_each(timeline, &summary->timing.timelines) {
        array_each(plotted, sitters) {
            if (timeline->process == plotted->process && shown++ < MAX_LANES)
                add_bar(table, basis, plotted_device_label(report, plotted, timeline), usage_of(timeline));
        }
    }
}

void figure_uses(struct report *report, const struct summary *summary, const plotted_process_list *sitters) {
    struct table *table = begin(report);
    add_bars(report, table, summary, sitters, "The mean step", mean_step);
    add_bars(report, table, summary, sitters, "Whole span", whole_span);
}

void figure_diff_uses(struct report *report, const struct diff *diff) {
    struct table *table = begin(report);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct time_breakdown usage = {0};
        array_each(part, &diff->time_categories) {
            usage.category_ns[part->category] = part->ns[side];
        }
        add_bar(table, diff->by_step ? "The mean step" : "Whole span", side == SIDE_A ? "A" : "B", usage);
    }
}
