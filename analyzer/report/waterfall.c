/* The mean step, phase by phase, on the host and on the device. Each bar starts where the one above it ends. */
#include "report/timing.h"

enum { BAR_CELLS = 24 };

static const double MIN_SHOWN_SHARE = 0.001; /* of a step */

/* One timeline of the drawing. */
struct pen {
    int64_t at_ns, full_ns;
};

/* Draws a run of cells from where the pen is. Rounding its ends, not its length, makes the runs meet. */
static char *draw(char *end, struct pen *pen, int64_t ns, const char *cell) {
    int from = (int)(BAR_CELLS * share_of(pen->at_ns, pen->full_ns) + 0.5);
    pen->at_ns += ns;
    for (; from < (int)(BAR_CELLS * share_of(pen->at_ns, pen->full_ns) + 0.5); from++)
        end = stpcpy(end, cell);
    return end;
}

static const char *bar(struct report *report, struct pen *pen, int64_t idle_ns, int64_t busy_ns) {
    char *text = arena_alloc(&report->arena, BAR_CELLS * strlen("█") + 1);
    struct pen blank = {.full_ns = pen->full_ns};
    char *end = draw(text, &blank, pen->at_ns, "·");
    end = draw(draw(end, pen, idle_ns, "░"), pen, busy_ns, "█");
    blank.at_ns = pen->at_ns;
    draw(end, &blank, pen->full_ns - pen->at_ns, "·");
    return text;
}

static int64_t length_of(const struct time_breakdown *usage) {
    int64_t total_ns = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        total_ns += usage->busy_ns[phase] + usage->idle_ns[phase];
    return total_ns;
}

static void draw_group(struct report *report, const struct summary *summary, const struct device_timeline *timeline,
                       const struct step_group *group, bool is_main) {
    static const struct column columns[] = {
        {NULL, "Phase", .type = COLUMN_TEXT},
        {NULL, "Host", .type = COLUMN_DURATION},
        {NULL, "", .type = COLUMN_DRAWING, .expendable = 2},
        {NULL, "GPU busy", .type = COLUMN_DURATION, .sparse = true},
        {NULL, "GPU idle", .type = COLUMN_DURATION, .sparse = true},
        {NULL, "█ busy  ░ idle", .type = COLUMN_DRAWING, .sparse = true},
    };
    const struct time_breakdown *host = &group->host, *device = &group->device;
    int64_t full_ns = MAX(length_of(host), length_of(device));
    if (!full_ns)
        return;
    const char *brief = timeline_brief(report, summary, timeline), *kind = group_in_words(report, group);
    bool is_plain = group->kind == STEP_OTHER && !group->warm_up;
    struct table *table = report_add_table(report, columns, .shape = TABLE_LIST);
    table->on_request = !is_main;
    table->title = arena_printf(&report->arena, "The mean %s%sstep%s%s: %s", is_plain ? "" : kind, is_plain ? "" : " ",
                                brief ? " of " : "", brief ?: "", units_duration(length_of(device) ?: full_ns).text);

    struct pen host_pen = {.full_ns = full_ns}, device_pen = host_pen;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        int64_t host_ns = host->busy_ns[phase], busy_ns = device->busy_ns[phase], idle_ns = device->idle_ns[phase];
        const char *host_bar = bar(report, &host_pen, 0, host_ns),
                   *device_bar = bar(report, &device_pen, idle_ns, busy_ns);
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

void report_waterfall(struct report *report, const struct summary *summary) {
    list_phases(report, summary);
    const struct device_timeline *timeline = timeline_in_focus(summary);
    if (!timeline)
        return;
    int64_t longest_ns = 0;
    array_each(group, &timeline->groups) {
        longest_ns = group_is_set_apart(timeline, group) ? longest_ns : MAX(longest_ns, group->total_ns);
    }
    array_each(group, &timeline->groups) {
        if (!group_is_set_apart(timeline, group))
            draw_group(report, summary, timeline, group, group->total_ns >= longest_ns / 2);
    }
}
