/* Draws the time tree's step twice: by the tree's own nodes, and phase by phase on the host and on the device. Each
 * bar starts where the one above it ends. */
#include "report/timing.h"

enum { BAR_CELLS = 24 };

static const double MIN_SHOWN_SHARE = 0.001; /* of a step */

/* The cursor says where the next bar of a column begins. */
struct bar_cursor {
    int64_t at_ns, full_ns;
};

/* Draws a run of cells from where the cursor is. Rounding its ends, not its length, makes the runs meet. */
static char *draw(char *end, struct bar_cursor *cursor, int64_t ns, const char *cell) {
    int from = (int)(BAR_CELLS * share_of(cursor->at_ns, cursor->full_ns) + 0.5);
    cursor->at_ns += ns;
    for (; from < (int)(BAR_CELLS * share_of(cursor->at_ns, cursor->full_ns) + 0.5); from++)
        end = stpcpy(end, cell);
    return end;
}

static const char *bar(struct report *report, struct bar_cursor *cursor, int64_t idle_ns, int64_t busy_ns) {
    char *text = arena_alloc(&report->arena, BAR_CELLS * strlen("█") + 1);
    struct bar_cursor blank = {.full_ns = cursor->full_ns};
    char *end = draw(text, &blank, cursor->at_ns, "·");
    end = draw(draw(end, cursor, idle_ns, "░"), cursor, busy_ns, "█");
    blank.at_ns = cursor->at_ns;
    draw(end, &blank, cursor->full_ns - cursor->at_ns, "·");
    return text;
}

const char *time_node_label(struct report *report, const struct time_node *node) {
    if (node->kind != NODE_PART || !node->part.site || !site_has_stack(node->part.site))
        return node->label;
    return report_printf(report, "%s %s", time_part_preposition(&node->part), node->label);
}

uint32_t causes_with_threads(const struct time_tree *tree) {
    uint32_t causes = 0;
    array_each(node, &tree->nodes) {
        causes |= node->kind == NODE_THREAD ? CATEGORY_BIT(node->part.category) : 0;
    }
    return causes;
}

const char *time_node_meaning(const struct time_node *node, uint32_t sampled_causes) {
    if (node->kind == NODE_TIME_CATEGORY && node->is_idle)
        return time_category_meaning(node->part.category);
    /* Among rows of threads, a bare site would pass for one more line that was seen. */
    bool is_bare_site = node->kind == NODE_PART && node->part.site && !node->part.activity;
    return is_bare_site && sampled_causes & CATEGORY_BIT(node->part.category) ? "not sampled" : NULL;
}

static const char *time_node_in_words(struct report *report, const struct time_node *node, uint32_t sampled_causes) {
    const char *label = time_node_label(report, node), *meaning = time_node_meaning(node, sampled_causes);
    return meaning ? report_printf(report, "%s: %s", label, meaning) : label;
}

struct table *draw_time_tree(struct report *report, const struct run_result *run, bool is_brief) {
    static const double in_full[MAX_TREE_DEPTH] = {0, 0, 0.002, 0.002}, in_brief[MAX_TREE_DEPTH] = {0, 0.02, 0.1, 0.1};
    const double *least_shares = is_brief ? in_brief : in_full;
    static const struct column columns[] = {
        {NULL, "Time", .type = COLUMN_DURATION},
        {NULL, "Of step", .type = COLUMN_SHARE, .sparse = true},
        {NULL, "Of window", .type = COLUMN_SHARE, .sparse = true},
        {NULL, "█ busy  ░ idle", .type = COLUMN_DRAWING, .expendable = 1},
        {NULL, "Part", .type = COLUMN_TEXT},
    };
    static const char *const indents[MAX_TREE_DEPTH] = {"", "› ", "› › ", "› › › "};
    const struct time_tree *tree = &run->tree;
    struct table *table = report_add_table(report, columns, .shape = TABLE_LIST);
    if (tree->limit.kind)
        table->title =
            report_printf(report, "Where the time goes in %s: %s", step_in_words(report, &run->summary, &tree->step),
                          units_duration(tree->step.ns).text);
    int64_t starts_ns[MAX_TREE_DEPTH + 1] = {0};
    uint32_t sampled_causes = causes_with_threads(tree);
    array_each(node, &tree->nodes) {
        struct bar_cursor cursor = {starts_ns[node->depth], tree->step.ns};
        starts_ns[node->depth + 1] = cursor.at_ns;
        starts_ns[node->depth] += node->ns;
        double share = share_of(node->ns, tree->step.ns);
        bool names_nothing = node->kind == NODE_PART && node->part.site && !site_has_stack(node->part.site);
        bool is_kernel_in_brief = is_brief && node->depth == MAX_TREE_DEPTH - 1 && !node->is_idle;
        if (share >= MAX(least_shares[node->depth], MIN_SHOWN_SHARE) && !names_nothing && !is_kernel_in_brief)
            table_add_row(table, NUMBER(node->ns), REAL(tree->step.group ? share : NAN),
                          REAL(tree->step.group ? NAN : share),
                          TEXT(bar(report, &cursor, node->is_idle ? node->ns : 0, node->is_idle ? 0 : node->ns)),
                          TEXT(report_printf(report, "%s%s", indents[node->depth],
                                             time_node_in_words(report, node, sampled_causes))));
    }
    return table;
}

static int64_t length_of(const struct time_breakdown *breakdown) {
    int64_t total_ns = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        total_ns += breakdown->busy_ns[phase] + breakdown->idle_ns[phase];
    return total_ns;
}

static void draw_group(struct report *report, const struct summary *summary, const struct device_timeline *timeline,
                       const struct step_group *group, bool is_main) {
    static const struct column columns[] = {
        {"phase", "Phase", .type = COLUMN_TEXT},
        {"host_ns", "Host", .type = COLUMN_DURATION},
        {NULL, "", .type = COLUMN_DRAWING, .expendable = 2},
        {"busy_ns", "GPU busy", .type = COLUMN_DURATION, .sparse = true},
        {"idle_ns", "GPU idle", .type = COLUMN_DURATION, .sparse = true},
        {NULL, "█ busy  ░ idle", .type = COLUMN_DRAWING, .sparse = true},
    };
    const struct time_breakdown *host = &group->host, *device = &group->device;
    int64_t full_ns = MAX(length_of(host), length_of(device));
    if (!full_ns)
        return;
    const char *brief = timeline_brief(report, summary, timeline), *kind = group_in_words(report, group);
    bool is_plain = group->kind == STEP_OTHER && !group->warm_up;
    struct table *table = report_add_table(report, columns, .chart = "phases");
    table->on_request = !is_main;
    table->title =
        report_printf(report, "The mean %s%sstep%s%s by phase: %s", is_plain ? "" : kind, is_plain ? "" : " ",
                      brief ? " of " : "", brief ?: "", units_duration(step_group_mean_ns(group)).text);

    struct bar_cursor host_cursor = {.full_ns = full_ns}, device_cursor = host_cursor;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        int64_t host_ns = host->busy_ns[phase], busy_ns = device->busy_ns[phase], idle_ns = device->idle_ns[phase];
        const char *host_bar = bar(report, &host_cursor, 0, host_ns),
                   *device_bar = bar(report, &device_cursor, idle_ns, busy_ns);
        if (share_of(MAX(host_ns, busy_ns + idle_ns), full_ns) >= MIN_SHOWN_SHARE)
            table_add_row(table, TEXT(phase_in_words(phase)), NUMBER(host_ns), TEXT(host_bar), NUMBER(busy_ns),
                          NUMBER(idle_ns), TEXT(timeline->device == UNKNOWN ? NULL : device_bar));
    }
}

static void list_phases(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        TIMELINE_COLUMNS,
        {"kind", NULL, .type = COLUMN_TEXT},
        {"warm_up", NULL, .type = COLUMN_FLAG},
        {"phase", NULL, .type = COLUMN_TEXT},
        {"host_ns", NULL, .type = COLUMN_DURATION},
        {"busy_ns", NULL, .type = COLUMN_DURATION},
        {"idle_ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "waterfall");
    array_each(timeline, &summary->timing.timelines) {
        bool timed = timeline->device != UNKNOWN;
        array_each(group, &timeline->groups) {
            for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
                int64_t host_ns = group->host.busy_ns[phase], busy_ns = group->device.busy_ns[phase],
                        idle_ns = group->device.idle_ns[phase];
                if (host_ns || busy_ns || idle_ns)
                    table_add_row(table, TIMELINE_CELLS(timeline, NULL), TEXT(step_kind_name(group->kind)),
                                  NUMBER(group->warm_up), TEXT(phase_name(phase)), NUMBER(host_ns),
                                  NUMBER(timed ? busy_ns : UNKNOWN), NUMBER(timed ? idle_ns : UNKNOWN));
            }
        }
    }
}

void report_waterfall(struct report *report, const struct run_result *run) {
    const struct mean_step *step = &run->tree.step;
    draw_time_tree(report, run, true);
    chart_time_tree(report, run);
    list_phases(report, &run->summary);
    if (!step->group)
        return;
    draw_group(report, &run->summary, step->timeline, step->group, true);
    array_each(group, &step->timeline->groups) {
        if (group != step->group && !group_is_excluded_warm_up(step->timeline, group))
            draw_group(report, &run->summary, step->timeline, group, group->total_ns >= step->group->total_ns / 2);
    }
}
