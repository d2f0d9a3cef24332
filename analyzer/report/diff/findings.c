/* Reports which findings went and came between two runs, and whether the fixes saved what A said they would. */
#include "report/diff/diff.h"

static const struct finding *finding_in(const struct diff *diff, enum side side, const char *id) {
    return finding_named(&diff_diagnosis(diff, side)->findings, id);
}

static int64_t scaled(int64_t ns, double factor) {
    return llround(MAX(-(double)EVENT_VALUE_MAX, MIN((double)ns * factor, (double)EVENT_VALUE_MAX)));
}

/* Returns the saving for the period that the diff compares, so one for the whole run is spread over its steps. A saving
 * in one kind of step says nothing about another kind. */
static struct saving saving_of(const struct diff *diff, enum side side, const struct finding *finding) {
    if (!finding || finding->saving.ns == UNKNOWN || finding->out_of_ns <= 0 || !diff->changes.count)
        return NO_SAVING;
    if (finding->per_step && diff->by_step && finding->step_kind != diff->changes.items[0].kinds[side])
        return NO_SAVING;
    if (finding->per_step == diff->by_step)
        return finding->saving;
    const struct change *mean = &diff->changes.items[0].by[STATISTIC_MEAN];
    double factor = (double)(side == SIDE_A ? mean->a_ns : mean->b_ns) / (double)finding->out_of_ns;
    return (struct saving){scaled(finding->saving.ns, factor), scaled(finding->saving.low_ns, factor),
                           scaled(finding->saving.high_ns, factor)};
}

static const char *saving_in_words(struct report *report, struct saving saving) {
    return saving.ns == UNKNOWN ? "" : arena_strdup(&report->arena, units_duration(saving.ns).text);
}

static void add_finding(struct report *report, struct table *table, const struct diff *diff,
                        const struct finding *latest) {
    const char *id = latest->id;
    const struct finding *a = finding_in(diff, SIDE_A, id), *b = finding_in(diff, SIDE_B, id);
    struct saving before = saving_of(diff, SIDE_A, a), after = saving_of(diff, SIDE_B, b);
    const char *status = !b ? "gone" : !a ? "new" : "still";
    const char *where = latest->site ? report_printf(report, ", at %s", latest->site->brief) : "";
    table_add_row(table, TEXT(status), NUMBER(before.ns), NUMBER(after.ns), TEXT(saving_in_words(report, before)),
                  TEXT(saving_in_words(report, after)), TEXT(id), TEXT(latest->title),
                  TEXT(latest->site ? latest->site->label : NULL),
                  TEXT(report_printf(report, "%s%s", latest->title, where)));
}

/* Returns the ids of one side's findings that the other lacks, or NULL. */
static const char *only_in(struct report *report, const struct diff *diff, enum side side) {
    const char *list = NULL;
    array_each(finding, &diff_diagnosis(diff, side)->findings) {
        if (!finding_in(diff, side == SIDE_A ? SIDE_B : SIDE_A, finding->id))
            text_append(&report->arena, &list, ", ", "%s", finding->id);
    }
    return list;
}

static void list_findings(struct report *report, const struct diff *diff) {
    static const struct column columns[] = {
        {"status", "Status", .type = COLUMN_TEXT},
        {"a_saving_ns", NULL, .type = COLUMN_DURATION},
        {"b_saving_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "Worth in A", .type = COLUMN_FIGURE, .expendable = 1, .describes = "a_saving_ns"},
        {NULL, "Worth in B", .type = COLUMN_FIGURE, .expendable = 1, .describes = "b_saving_ns"},
        {"id", "Id", .type = COLUMN_TEXT},
        {"title", NULL, .type = COLUMN_TEXT},
        {"site", NULL, .type = COLUMN_TEXT},
        {NULL, "Finding", .type = COLUMN_PROSE},
    };
    struct table *table = report_add_table(report, columns, .key = "findings", .title = "Findings");
    array_each(finding, &diff_diagnosis(diff, SIDE_A)->findings) {
        add_finding(report, table, diff, finding_in(diff, SIDE_B, finding->id) ?: finding);
    }
    array_each(finding, &diff_diagnosis(diff, SIDE_B)->findings) {
        if (!finding_in(diff, SIDE_A, finding->id))
            add_finding(report, table, diff, finding);
    }
    const char *gone = only_in(report, diff, SIDE_A), *new = only_in(report, diff, SIDE_B);
    if (gone)
        HEADLINE(report, "Findings that are gone: %s.", gone);
    if (new)
        HEADLINE(report, "New findings: %s.", new);
}

/* Savings do not add. If all of A's are gone, their joint replay says what they come to; if only some are, they save at
 * least what the largest does, and no more than all would. */
static struct saving predicted_saving(const struct diff *diff) {
    const struct diagnosis *diagnosis = diff_diagnosis(diff, SIDE_A);
    struct saving sum = {0}, joint = diagnosis->joint.process ? saving_of(diff, SIDE_A, &diagnosis->joint) : NO_SAVING;
    int gone = 0, outside_joint = 0, left = 0;
    array_each(finding, &diagnosis->findings) {
        struct saving own = saving_of(diff, SIDE_A, finding);
        if (own.ns == UNKNOWN)
            continue;
        if (finding_in(diff, SIDE_B, finding->id)) {
            left++;
            continue;
        }
        gone++;
        outside_joint += finding->per_step != diagnosis->joint.per_step;
        accumulate(&sum.ns, own.ns);
        accumulate(&sum.high_ns, own.high_ns);
        sum.low_ns = MAX(sum.low_ns, own.low_ns);
    }
    if (gone < 2 || joint.ns == UNKNOWN || outside_joint)
        return gone ? sum : NO_SAVING;
    return left ? (struct saving){MIN(sum.ns, joint.ns), MIN(sum.low_ns, joint.ns), joint.high_ns} : joint;
}

static const char *with_range(struct report *report, struct saving saving) {
    struct figure ns = units_duration(saving.ns), low = units_duration(saving.low_ns),
                  high = units_duration(saving.high_ns);
    if (strcmp(low.text, high.text) == 0)
        return arena_strdup(&report->arena, ns.text);
    return report_printf(report, "%s (%s to %s)", ns.text, low.text, high.text);
}

static void compare_savings(struct report *report, const struct diff *diff) {
    static const struct column columns[] = {
        {"predicted_ns", NULL, .type = COLUMN_DURATION},      {"predicted_low_ns", NULL, .type = COLUMN_DURATION},
        {"predicted_high_ns", NULL, .type = COLUMN_DURATION}, {"achieved_ns", NULL, .type = COLUMN_DURATION},
        {"achieved_low_ns", NULL, .type = COLUMN_DURATION},   {"achieved_high_ns", NULL, .type = COLUMN_DURATION},
    };
    struct saving predicted = predicted_saving(diff), achieved = NO_SAVING;
    if (diff->changes.count) {
        const struct change *mean = &diff->changes.items[0].by[STATISTIC_MEAN];
        achieved.ns = mean->a_ns - mean->b_ns;
        if (!isnan(mean->low))
            achieved = (struct saving){achieved.ns, scaled(mean->a_ns, -mean->high), scaled(mean->a_ns, -mean->low)};
    }
    table_add_row(report_add_table(report, columns, .key = "saving", .shape = TABLE_RECORD), NUMBER(predicted.ns),
                  NUMBER(predicted.low_ns), NUMBER(predicted.high_ns), NUMBER(achieved.ns), NUMBER(achieved.low_ns),
                  NUMBER(achieved.high_ns));
    if (predicted.ns != UNKNOWN)
        HEADLINE(report, "For those that are gone, A predicted a saving of %s%s, and B achieved %s.",
                 with_range(report, predicted), diff->by_step ? " a step" : "", with_range(report, achieved));
}

void diff_report_findings(struct report *report, const struct diff *diff) {
    list_findings(report, diff);
    compare_savings(report, diff);
}
