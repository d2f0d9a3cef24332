/* What the GPUs' time went to: the kinds of busy time and the causes of idle time, as stacked bars. */
#include "report/figures/figures.h"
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
    for (enum use use = 0; use < USE_COUNT; use++)
        table_add_row(legend, TEXT(use_name(use)), TEXT(use_in_words(use)), TEXT(use_meaning(use)));
    return report_add_table(report, columns, .figure = "uses");
}

static void add_bar(struct table *table, const char *basis, const char *bar, struct usage usage) {
    for (enum use use = 0; use < USE_COUNT; use++)
        if (usage.use_ns[use])
            table_add_row(table, TEXT(basis), TEXT(bar), TEXT(use_name(use)), NUMBER(usage.use_ns[use]));
}

static struct usage divided(struct usage usage, int64_t count) {
    for (enum use use = 0; use < USE_COUNT; use++)
        usage.use_ns[use] /= count;
    return usage;
}

/* Empty if the lane has no steady steps. */
static struct usage mean_step(const struct lane_summary *lane) {
    int64_t steps = 0;
    array_each(group, &lane->groups) {
        steps += group->warm_up ? 0 : group->count;
    }
    return steps ? divided(lane_usual_usage(lane), steps) : (struct usage){0};
}

static struct usage whole_span(const struct lane_summary *lane) {
    return lane->whole;
}

static void add_bars(struct report *report, struct table *table, const struct summary *summary,
                     const sitter_list *sitters, const char *basis,
                     struct usage (*usage_of)(const struct lane_summary *)) {
    struct usage all = {0};
    int64_t count = 0, shown = 0;
    array_each(lane, &summary->timing.lanes) {
        struct usage usage = usage_of(lane);
        usage_add(&all, &usage);
        count += usage_sum(&usage, 0, USE_COUNT) > 0;
    }
    if (count > 1)
        add_bar(table, basis, arena_printf(&report->arena, "Mean of %ld GPUs", count), divided(all, count));
    array_each(lane, &summary->timing.lanes) {
        array_each(sitter, sitters) {
            if (lane->process == sitter->process && shown++ < MAX_LANES)
                add_bar(table, basis, sitter_lane_label(report, sitter, lane), usage_of(lane));
        }
    }
}

void figure_uses(struct report *report, const struct summary *summary, const sitter_list *sitters) {
    struct table *table = begin(report);
    add_bars(report, table, summary, sitters, "The mean step", mean_step);
    add_bars(report, table, summary, sitters, "Whole span", whole_span);
}

void figure_diff_uses(struct report *report, const struct diff *diff) {
    struct table *table = begin(report);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct usage usage = {0};
        array_each(part, &diff->uses) {
            usage.use_ns[part->use] = part->ns[side];
        }
        add_bar(table, diff->by_step ? "The mean step" : "Whole span", side == SIDE_A ? "A" : "B", usage);
    }
}
