/* Reports what limits the job, for programs and as the report's first sentence. */
#include "report/timing.h"

void report_limit(struct report *report, const struct time_tree *tree) {
    static const struct column columns[] = {
        {"id", NULL, .type = COLUMN_TEXT},          {"name", NULL, .type = COLUMN_TEXT},
        {"share", NULL, .type = COLUMN_SHARE},      {"step_kind", NULL, .type = COLUMN_TEXT},
        {"step_ns", NULL, .type = COLUMN_DURATION}, {"rank", NULL, .type = COLUMN_ID},
        {"pid", NULL, .type = COLUMN_ID},           {"device", NULL, .type = COLUMN_ID},
    };
    const struct mean_step *step = &tree->step;
    const struct limit_kind *kind = tree->limit.kind;
    table_add_row(
        report_add_table(report, columns, .key = "limit", .shape = TABLE_RECORD), TEXT(kind ? kind->id : NULL),
        TEXT(kind ? kind->name : NULL), REAL(kind ? limit_share(kind, step) : NAN),
        TEXT(step->group ? step_kind_name(step->group->kind) : NULL), NUMBER(step->ns),
        NUMBER(step->process ? step->process->rank : UNKNOWN), NUMBER(step->process ? step->process->pid : UNKNOWN),
        NUMBER(step->timeline ? step->timeline->device : UNKNOWN));
}

static const char *site_in_words(struct report *report, const struct time_tree *tree) {
    const struct limit_kind *kind = tree->limit.kind;
    const struct time_node *node = kind->has_site ? time_tree_largest(tree, NODE_PART, kind->categories) : NULL;
    if (!node || !node->part.site || !node->part.site->file ||
        node->ns <= breakdown_sum(&tree->step.breakdown, kind->categories) / 2)
        return "";
    return report_printf(report, ", mostly %s %s", time_part_preposition(&node->part), node->label);
}

void headline_limit(struct report *report, const struct summary *summary, const struct time_tree *tree) {
    const struct limit_kind *kind = tree->limit.kind, *second = tree->limit.second;
    if (!kind)
        return;
    const char *also =
        !second ? ""
                : report_printf(report, ", and %s of the %s %s", units_share(limit_share(second, &tree->step)).text,
                                tree->step.group ? "step" : "window", second->activity);
    const char *detail =
        report_printf(report, "the GPU spends %s of %s (%s) %s%s%s.", units_share(limit_share(kind, &tree->step)).text,
                      step_in_words(report, summary, &tree->step), units_duration(tree->step.ns).text, kind->activity,
                      site_in_words(report, tree), also);
    headline_verdict(report, kind->name, TONE_NEUTRAL, detail);
}
