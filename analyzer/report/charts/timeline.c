/* Adds the timeline's data: a few steps of each kept window, within one budget of spans for the page. */
#include "report/charts/finding_masks.h"
#include "report/charts/timeline_layout.h"

enum { MAX_SPANS = 90000, MAX_SHOWN_STEPS = 4, MAIN_WEIGHT = 4 };

static const struct column layout_columns[] = {
    {"process_index", NULL, .type = COLUMN_ID},
    {"process", NULL, .type = COLUMN_TEXT},
    {"title", NULL, .type = COLUMN_TEXT},
    {"first_step", NULL, .type = COLUMN_ID},
    {"last_step", NULL, .type = COLUMN_ID},
    {"duration_ns", NULL, .type = COLUMN_DURATION},
    {"host_end_ns", NULL, .type = COLUMN_DURATION}, /* the host's later calls were not kept */
    {"merged_below_ns", NULL, .type = COLUMN_DURATION},
    {"lacks_rows", NULL, .type = COLUMN_FLAG},
    {"waiting_threads", NULL, .type = COLUMN_COUNT}, /* These two count the sampled threads with no row. */
    {"surplus_threads", NULL, .type = COLUMN_COUNT},
    {"lacks_records", NULL, .type = COLUMN_FLAG},
    {"findings", NULL, .type = COLUMN_ID}, /* a mask of those that are best seen here */
};

static const struct column row_columns[] = {
    {"layout", NULL, .type = COLUMN_ID},   {"group", NULL, .type = COLUMN_TEXT}, {"on_host", NULL, .type = COLUMN_FLAG},
    {"kind", NULL, .type = COLUMN_TEXT},   {"number", NULL, .type = COLUMN_ID},  {"label", NULL, .type = COLUMN_TEXT},
    {"thread", NULL, .type = COLUMN_TEXT},
};

static const struct column span_columns[] = {
    {"row", NULL, .type = COLUMN_ID},
    {"start_ns", NULL, .type = COLUMN_DURATION},
    {"duration_ns", NULL, .type = COLUMN_DURATION},
    {"name", NULL, .type = COLUMN_TEXT},
    {"full_name", NULL, .type = COLUMN_TEXT},
    {"style", NULL, .type = COLUMN_TEXT},
    {"site", NULL, .type = COLUMN_TEXT},
    {"gil_holder", NULL, .type = COLUMN_TEXT},
    {"step", NULL, .type = COLUMN_ID},
    {"link", NULL, .type = COLUMN_ID},
    {"findings", NULL, .type = COLUMN_ID},
    {"count", NULL, .type = COLUMN_COUNT},
    {"covered_ns", NULL, .type = COLUMN_DURATION}, /* 0 unless it stands for several */
};

struct timeline_tables {
    struct report *report;
    struct table *layouts, *rows, *spans;
};

/* These are indices into a window's steps. */
struct step_range {
    size_t first, last;
};

static int64_t length_of(const struct window_step *entry) {
    return entry->step.end_ns - entry->step.start_ns;
}

/* Returns the step that must be shown: the first counted one, the longest or the last, by the kind of window. */
static size_t required_step(const struct window *window, enum window_kind kind) {
    const struct window_step *steps = window->steps.items;
    size_t key = window->steps.count - 1;
    for (size_t i = key; i-- > 0;)
        if (kind == WINDOW_TYPICAL ? steps[i].counted
                                   : kind == WINDOW_WORST && length_of(&steps[i]) > length_of(&steps[key]))
            key = i;
    return key;
}

/* Returns the time from when the host begins the steps until the GPU has run them. */
static struct interval time_of_steps(const struct window *window, struct step_range steps) {
    struct interval time = {window->steps.items[steps.first].step.start_ns,
                            window->steps.items[steps.last].step.end_ns};
    for (size_t i = 0; i < window->events.ops.count; i++)
        if (window->op_facts[i].step <= steps.last)
            time.end_ns = MAX(time.end_ns, window->events.ops.items[i].end_ns);
    return time;
}

static struct step_range steps_that_fit(const struct window *window, enum window_kind kind, size_t budget) {
    size_t key = required_step(window, kind);
    struct step_range steps = {key, key};
    while (steps.last - steps.first + 1 < MIN(window->steps.count, MAX_SHOWN_STEPS)) {
        struct step_range more = steps;
        if (more.last + 1 < window->steps.count)
            more.last++;
        else
            more.first--;
        if (timeline_layout_size(window, time_of_steps(window, more)) > budget)
            break;
        steps = more;
    }
    return steps;
}

static struct interval time_of_events(const struct window *window) {
    struct interval time = {INT64_MAX, 0};
    array_each(call, &window->events.calls) {
        time = (struct interval){MIN(time.start_ns, call->start_ns), MAX(time.end_ns, call->end_ns + 1)};
    }
    array_each(op, &window->events.ops) {
        time = (struct interval){MIN(time.start_ns, op->start_ns), MAX(time.end_ns, op->end_ns + 1)};
    }
    if (time.end_ns)
        return time;
    array_each(range, &window->events.ranges) {
        time = (struct interval){MIN(time.start_ns, range->start_ns), MAX(time.end_ns, range->end_ns + 1)};
    }
    return time;
}

static enum window_kind window_for(const struct finding *finding) {
    if (finding->edit_count || !finding->process->kept.windows[WINDOW_TYPICAL].steps.count)
        return WINDOW_TYPICAL;
    if (name_is_among(finding->id, "periodic-pause recompilation"))
        return WINDOW_WORST;
    return name_is_among(finding->id, "hang out-of-memory") ? WINDOW_LAST : WINDOW_TYPICAL;
}

static uint32_t findings_seen_in(const struct plotted_process *plotted, enum window_kind kind) {
    uint32_t mask = 0;
    for (size_t i = 0; i < MIN(plotted->run->diagnosis.findings.count, MAX_MASK_FINDINGS); i++) {
        const struct finding *finding = &plotted->run->diagnosis.findings.items[i];
        mask |= finding->process == plotted->process && window_for(finding) == kind ? 1U << i : 0;
    }
    return mask;
}

/* Returns the window's weight in dividing the budget of spans, or 0 if it is not shown. */
static size_t weight_of(const struct plotted_process *plotted, enum window_kind kind) {
    const struct window *window = &plotted->process->kept.windows[kind];
    if (!window->events.calls.count && !window->events.ops.count && !window->events.ranges.count)
        return 0;
    if (kind != WINDOW_TYPICAL && plotted->process->kept.windows[WINDOW_TYPICAL].steps.count == 1 &&
        window->host.start_ns == plotted->process->kept.windows[WINDOW_TYPICAL].host.start_ns &&
        !findings_seen_in(plotted, kind))
        return 0;
    return plotted->is_main ? MAIN_WEIGHT : kind == WINDOW_TYPICAL || findings_seen_in(plotted, kind);
}

static const char *group_of(struct report *report, const struct timeline_layout *layout, const struct row *row) {
    static const char *const shared[] = {
        [ROW_OF_HOST] = "Host", [ROW_OF_OTHER_THREADS] = "Other threads", [ROW_OF_WORKER] = "Worker processes"};
    if (row->owner == ROW_OF_DEVICE)
        return report_printf(report, "GPU %ld", row->owner_id);
    if (row->owner == ROW_OF_THREAD)
        return timeline_thread_label(report, layout, 0, (uint32_t)row->owner_id);
    return shared[row->owner];
}

/* A row of states has a label of its own if its group does not name the thread, and a full name for the thread. */
struct row_names {
    const char *label, *thread;
};

static struct row_names names_of(struct report *report, const struct timeline_layout *layout, const struct row *row) {
    if (row->kind != ROW_STATES)
        return (struct row_names){0};
    uint32_t child = row->owner == ROW_OF_WORKER ? (uint32_t)row->owner_id : 0;
    const char *thread = timeline_thread_label(report, layout, child, row->number);
    const char *name = thread_lanes_find(&layout->lanes, child, row->number)->name;
    if (!child)
        return (struct row_names){row->owner == ROW_OF_THREAD ? NULL : *name ? name : thread, thread};
    bool is_main = row->number == child;
    return (struct row_names){report_printf(report, "pid %u%s%s", child, is_main ? "" : ": ",
                                            is_main ? ""
                                            : *name ? name
                                                    : thread),
                              report_printf(report, "%s of worker %u", thread, child)};
}

static void add_row(struct timeline_tables *tables, const struct timeline_layout *layout, const struct row *row) {
    static const char *const kinds[] = {
        [ROW_STEPS] = "steps",   [ROW_RANGES] = "ranges", [ROW_CALLS] = "calls",
        [ROW_STREAM] = "stream", [ROW_IDLE] = "idle",     [ROW_STATES] = "states",
    };
    struct row_names names = names_of(tables->report, layout, row);
    table_add_row(tables->rows, NUMBER((int64_t)table_rows(tables->layouts)),
                  TEXT(group_of(tables->report, layout, row)), NUMBER(row->owner != ROW_OF_DEVICE),
                  TEXT(kinds[row->kind]), NUMBER(row->number), TEXT(names.label), TEXT(names.thread));
}

static void add_spans(struct timeline_tables *tables, const struct timeline_layout *layout) {
    array_each(span, &layout->spans) {
        if (span == layout->spans.items || row_compare(&span->row, &span[-1].row))
            add_row(tables, layout, &span->row);
        table_add_row(tables->spans, NUMBER((int64_t)table_rows(tables->rows) - 1), NUMBER(span->start_ns),
                      NUMBER(span->duration_ns), TEXT(span->name), TEXT(span->full_name), TEXT(span->style),
                      TEXT(span->site && site_has_stack(span->site) ? span->site->brief : NULL), TEXT(span->gil_holder),
                      NUMBER(span->step), NUMBER(span->link), NUMBER(span->findings), NUMBER(span->count),
                      NUMBER(span->count > 1 ? span->covered_ns : 0));
    }
}

static void add_layout(struct timeline_tables *tables, const struct plotted_process *plotted, int64_t process_index,
                       enum window_kind kind, size_t budget) {
    static const char *const titles[] = {
        [WINDOW_TYPICAL] = "Typical", [WINDOW_WORST] = "Worst", [WINDOW_LAST] = "Last"};
    const struct window *window = &plotted->process->kept.windows[kind];
    const struct window_step *steps = window->steps.count ? window->steps.items : NULL;
    struct step_range shown = steps ? steps_that_fit(window, kind, budget) : (struct step_range){0};
    struct interval time = steps ? time_of_steps(window, shown) : time_of_events(window);
    struct timeline_layout layout = timeline_layout_of(tables->report, plotted, kind, time);
    timeline_layout_coarsen(&layout, budget);

    add_spans(tables, &layout);
    table_add_row(tables->layouts, NUMBER(process_index), TEXT(plotted->label),
                  TEXT(steps             ? titles[kind]
                       : window->partial ? "Part of the run"
                                         : "The whole run"),
                  NUMBER(steps ? steps[shown.first].step.index : UNKNOWN),
                  NUMBER(steps ? steps[shown.last].step.index : UNKNOWN), NUMBER(time.end_ns - time.start_ns),
                  NUMBER(MIN(window->host.end_ns, time.end_ns) - time.start_ns), NUMBER(layout.merged_below_ns),
                  NUMBER(layout.lacks_rows), NUMBER(layout.lanes.waiting_threads), NUMBER(layout.lanes.surplus_threads),
                  NUMBER(window->lacks_events), NUMBER(findings_seen_in(plotted, kind)));
    timeline_layout_free(&layout);
}

void chart_timeline(struct report *report, const plotted_process_list *processes) {
    struct timeline_tables tables = {.report = report};
    tables.layouts = report_add_table(report, layout_columns, .chart = "layouts");
    tables.rows = report_add_table(report, row_columns, .chart = "rows");
    tables.spans = report_add_table(report, span_columns, .chart = "spans");

    size_t weight_left = 0;
    array_each(plotted, processes) {
        for (enum window_kind kind = 0; kind < WINDOW_KIND_COUNT; kind++)
            weight_left += weight_of(plotted, kind);
    }
    array_each(plotted, processes) {
        for (enum window_kind kind = 0; kind < WINDOW_KIND_COUNT && weight_left; kind++) {
            size_t weight = weight_of(plotted, kind), room = MAX_SPANS - MIN(table_rows(tables.spans), MAX_SPANS);
            if (weight)
                add_layout(&tables, plotted, plotted - processes->items, kind, room * weight / weight_left);
            weight_left -= weight;
        }
    }
}
