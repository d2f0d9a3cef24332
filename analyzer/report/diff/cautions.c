/* Warns of differences between two runs other than speed. Each property is put in words, and the words are compared. */
#include "report/diff/diff.h"

enum { FEW_STEPS = 10 };

/* If one side has this many times the other's ops, the job changed a lot or its steps were cut differently. */
static const double MAX_OPS_RATIO = 1.8;

typedef const char *property(struct arena *arena, const struct summary *run); /* NULL where the trace does not say */

static const char *simulation(struct arena *arena __attribute__((unused)), const struct summary *run) {
    return run->processes.items[0]->simulated ? "is simulated" : "is from a real GPU";
}

static const char *gpu_model(struct arena *arena, const struct summary *run) {
    const char *name = run->devices.count ? run->devices.items[0].name : NULL;
    return name ? arena_printf(arena, "ran on %s", name) : NULL;
}

static const char *gpu_count(struct arena *arena, const struct summary *run) {
    size_t count = run->devices.count;
    return count ? arena_printf(arena, "covers %zu GPU%s", count, count == 1 ? "" : "s") : NULL;
}

static const char *world_size(struct arena *arena, const struct summary *run) {
    int64_t ranks = run->processes.items[0]->world_size;
    return ranks > 0 ? arena_printf(arena, "is a job of %ld rank%s", ranks, ranks == 1 ? "" : "s") : NULL;
}

static const char *recorder(struct arena *arena, const struct summary *run) {
    return arena_printf(arena, "is in the %s format", run->processes.items[0]->format);
}

static const char *clock_used(struct arena *arena __attribute__((unused)), const struct summary *run) {
    return has_device_records(run) ? "is timed on the GPU" : "is timed on the host";
}

static const char *step_kinds(struct arena *arena, const struct summary *run) {
    const char *kinds = NULL;
    for (enum step_kind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        if (array_find(timeline, &run->timing.timelines, timeline_group(timeline, kind, false)))
            text_append(arena, &kinds, " and ", "%s", kind == STEP_OTHER ? "unclassified" : step_kind_name(kind));
    }
    return arena_printf(arena, "has %s steps", kinds ?: "no steady");
}

static const char *step_source(struct arena *arena __attribute__((unused)), const struct summary *run) {
    const struct device_timeline *first = array_find(timeline, &run->timing.timelines, timeline->steps.count);
    if (!first)
        return NULL;
    return first->source == STEP_SOURCE_MARKS ? "has marked steps" : "has detected steps";
}

static const char *program(struct arena *arena, const struct summary *run) {
    const char *name = run->processes.items[0]->program;
    return name ? arena_printf(arena, "ran %s", basename(name)) : NULL;
}

static const struct {
    property *describe;
    bool prevents_comparison; /* If not, the user may well have meant to change it. */
} properties[] = {
    {simulation, true}, {gpu_model, true},  {gpu_count, true},    {world_size, true}, {recorder, true},
    {clock_used, true}, {step_kinds, true}, {step_source, false}, {program, false},
};

static bool compare_properties(struct report *report, const struct summary *a, const char *a_name,
                               const struct summary *b, const char *b_name) {
    bool alike = true;
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        const char *before = properties[i].describe(&report->arena, a),
                   *after = properties[i].describe(&report->arena, b);
        if (!before || !after || strcmp(before, after) == 0)
            continue;
        CAUTION(report, "%s%s %s, but %s %s.", properties[i].prevents_comparison ? "Not comparable: " : "", a_name,
                before, b_name, after);
        alike &= !properties[i].prevents_comparison;
    }
    return alike;
}

/* Adds the run's own cautions, under its name. Returns whether its recording is complete. */
static bool copy_cautions(struct report *report, const struct run_result *run, const char *name) {
    report->simulated |= summary_is_simulated(&run->summary);
    size_t count = report_copy_cautions(report, run, report_printf(report, "In %s: ", name));
    return count == (size_t)!has_device_records(&run->summary) + (run->stop_caution != NULL);
}

static void check_steps(struct report *report, const struct diff *diff) {
    const struct step_change *main = diff->changes.items;
    if (!diff->by_step)
        CAUTION(report, "Without steps on both sides, this compares whole windows, start-up and all. That means "
                        "something only if both hold the same work.");
    else if (MIN(main->steps[SIDE_A], main->steps[SIDE_B]) < FEW_STEPS)
        CAUTION(report,
                "Steady steps to go by: %ld in A and %ld in B. So few cannot show a slow drift or a rare pause.",
                main->steps[SIDE_A], main->steps[SIDE_B]);

    double a_ops = diff->ops[SIDE_A], b_ops = diff->ops[SIDE_B];
    if (MAX(a_ops, b_ops) > MAX_OPS_RATIO * MIN(a_ops, b_ops))
        CAUTION(report, "A %s has %s GPU operations in A and %s in B. Check that it does the same work in both.",
                diff->by_step ? "step" : "window", units_count(llround(a_ops)).text, units_count(llround(b_ops)).text);
}

static const char *value_of(const named_text_list *list, const char *name) {
    const struct named_text *found = array_find(item, list, strcmp(item->name, name) == 0);
    return found ? found->value ?: "" : NULL;
}

static void list_differences(struct table *table, const named_text_list *a, const named_text_list *b) {
    array_each(item, a) {
        const char *before = item->value ?: "", *after = value_of(b, item->name);
        if (!after || strcmp(before, after) != 0)
            table_add_row(table, TEXT(item->name), TEXT(before), TEXT(after));
    }
    array_each(item, b) {
        if (!value_of(a, item->name))
            table_add_row(table, TEXT(item->name), TEXT(NULL), TEXT(item->value ?: ""));
    }
}

void diff_report_settings(struct report *report, const struct diff *diff) {
    static const struct column columns[] = {
        {"name", "Name", .type = COLUMN_TEXT}, {"a", "A", .type = COLUMN_TEXT}, {"b", "B", .type = COLUMN_TEXT}};
    struct table *table =
        report_add_table(report, columns, .key = "settings", .title = "Versions and variables that differ");
    const struct process_summary *a = diff_run(diff, SIDE_A)->processes.items[0],
                                 *b = diff_run(diff, SIDE_B)->processes.items[0];
    list_differences(table, &a->versions, &b->versions);
    list_differences(table, &a->environment, &b->environment);
}

bool diff_add_cautions(struct report *report, const struct diff *diff) {
    report_selection(report, diff_run(diff, SIDE_A));
    (*array_last(&report->tables))->key = NULL; /* JSON leaves this table out, since its times are only A's. */

    bool comparable = compare_properties(report, diff_run(diff, SIDE_A), "A", diff_run(diff, SIDE_B), "B");
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const char *name = side == SIDE_A ? "A" : "B";
        for (size_t i = 0; i < diff->runs[side].count; i++) {
            const struct run_result *run = diff->runs[side].items[i];
            const char *run_name = i ? report_printf(report, "rerun %zu of %s", i, name) : name;
            comparable &= compare_properties(report, diff_run(diff, side), name, &run->summary, run_name);
            comparable &= copy_cautions(report, run, run_name);
        }
    }
    if (report->simulated)
        CAUTION(report, SIMULATED_CAUTION);
    if (diff->changes.count)
        check_steps(report, diff);
    return comparable && diff->changes.count;
}
