/* Reports the findings, and what each fix would save. */
#include "report/sections.h"

enum { TOP_FINDINGS = 3 };

const char *worth_in_words(struct report *report, const struct finding *finding) {
    struct saving saving = finding->saving;
    bool saves = saving.ns != UNKNOWN;
    int64_t ns = saves ? saving.ns : finding->involved_ns;
    if (ns == UNKNOWN)
        return NULL;
    struct figure low = units_duration(saving.low_ns), high = units_duration(saving.high_ns);
    const char *range =
        saves && strcmp(low.text, high.text) ? report_printf(report, "; %s to %s", low.text, high.text) : "";
    const char *whole = !finding->per_step ? "span"
                        : finding->step_kind == STEP_OTHER
                            ? "step"
                            : report_printf(report, "%s step", step_kind_name(finding->step_kind));
    return report_printf(report, "%s %s%s (%s of the %s %s%s)", saves ? "saves" : "involves", units_duration(ns).text,
                         finding->per_step ? " a step" : "", units_share(share_of(ns, finding->out_of_ns)).text,
                         units_duration(finding->out_of_ns).text, whole, range);
}

static bool all_have_windows(const struct summary *summary) {
    return summary->from_digests || (*array_last(&summary->processes))->kept.windows[WINDOW_TYPICAL].trace;
}

static const char *where_in_words(struct report *report, const struct summary *summary, const struct finding *finding) {
    const char *site = finding->site ? finding->site->brief : NULL;
    array_each(other, &finding->other_sites) {
        text_append(&report->arena, &site, "; ", "%s", (*other)->brief);
    }
    const char *process = process_brief(report, summary, finding->process);
    if (!process)
        return site;
    if (finding->process_count > 1)
        process = report_printf(
            report, "%s%ld of %zu processes, most of all %s",
            all_have_windows(summary) || (size_t)finding->process_count == summary->processes.count ? "" : "at least ",
            finding->process_count, summary->processes.count, process);
    return site ? report_printf(report, "%s; %s", site, process) : process;
}

static const char *evidence_in_words(struct report *report, const struct finding *finding) {
    if (!finding->hides)
        return finding->evidence;
    return report_printf(report, "%s Much of its saving only hides what the fix for %s removes, so it is listed later.",
                         finding->evidence, finding->hides);
}

static const char *site_list(struct report *report, const struct finding *finding) {
    const char *labels[1 + MAX_OTHER_SITES];
    size_t count = 0;
    if (finding->site)
        labels[count++] = finding->site->label;
    array_each(site, &finding->other_sites) {
        labels[count++] = (*site)->label;
    }
    return report_name_list(report, labels, count);
}

void headline_findings(struct report *report, const struct run_result *run) {
    const struct diagnosis *diagnosis = &run->diagnosis;
    if (!diagnosis->findings.count && diagnosis->replay.steps && !diagnosis->replay.declined)
        HEADLINE(report, "No findings: none of the known fixes would save enough to measure.");
    for (size_t i = 0; i < MIN(diagnosis->findings.count, TOP_FINDINGS); i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        const char *worth = worth_in_words(report, finding);
        const char *lead = !worth ? "" : finding->saving.ns != UNKNOWN ? ": the fix " : ": it ";
        HEADLINE(report, "Finding %zu: %s%s%s%s%s.", i + 1, finding->title, finding->site ? ", at " : "",
                 finding->site ? finding->site->brief : "", lead, worth ?: "");
        struct sentence *sentence = array_last(&report->headline);
        sentence->heading = finding->title;
        sentence->tone = finding->urgent ? TONE_BAD : TONE_NEUTRAL;
        sentence->repeats_finding = true;
    }
}

// clang-format off
#define SAVING_COLUMNS \
    {"saving_ns", NULL, .type = COLUMN_DURATION}, {"saving_low_ns", NULL, .type = COLUMN_DURATION}, \
    {"saving_high_ns", NULL, .type = COLUMN_DURATION}, {"out_of_ns", NULL, .type = COLUMN_DURATION}, \
    {"per_step", NULL, .type = COLUMN_FLAG}, {"step_kind", NULL, .type = COLUMN_TEXT}
// clang-format on
#define SAVING_CELLS(finding)                                                                          \
    NUMBER((finding)->saving.ns), NUMBER((finding)->saving.low_ns), NUMBER((finding)->saving.high_ns), \
        NUMBER((finding)->out_of_ns), NUMBER((finding)->per_step),                                     \
        TEXT((finding)->per_step ? step_kind_name((finding)->step_kind) : NULL)

static void add_joint_saving(struct report *report, const struct finding *joint) {
    static const struct column columns[] = {SAVING_COLUMNS};
    static const struct finding none = {.saving = {UNKNOWN, UNKNOWN, UNKNOWN}, .out_of_ns = UNKNOWN};
    struct table *table = report_add_table(report, columns, .key = "joint_saving", .shape = TABLE_RECORD);
    table_add_row(table, SAVING_CELLS(joint->process ? joint : &none));
}

void report_findings(struct report *report, const struct run_result *run) {
    static const struct column columns[] = {
        {"id", NULL, .type = COLUMN_TEXT},
        {"title", NULL, .type = COLUMN_TEXT},
        {NULL, "Finding", .type = COLUMN_PROSE, .describes = "title"},
        SAVING_COLUMNS,
        {"involved_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "Worth", .type = COLUMN_PROSE, .describes = "saving_ns"},
        {"site", NULL, .type = COLUMN_TEXT},
        {"sites", NULL, .type = COLUMN_LIST},
        {"file", NULL, .type = COLUMN_TEXT},
        {"line", NULL, .type = COLUMN_ID},
        {"rank", NULL, .type = COLUMN_ID},
        {"processes", NULL, .type = COLUMN_COUNT},
        {NULL, "Where", .type = COLUMN_PROSE},
        {"evidence", "Evidence", .type = COLUMN_PROSE},
        {"fix", "Fix", .type = COLUMN_PROSE},
        {"code", "", .type = COLUMN_CODE},
        {"numerics", "Numerics", .type = COLUMN_PROSE},
        {"next", "Expect", .type = COLUMN_PROSE},
    };
    const struct diagnosis *diagnosis = &run->diagnosis;
    struct table *table = report_add_table(report, columns, .key = "findings", .title = "Findings",
                                           .shape = TABLE_CARDS, .overview_rows = MAIN_ROWS);
    array_each(finding, &diagnosis->findings) {
        const struct site *site = finding->site;
        const char *heading = report_printf(report, "%zu. %s (%s)", table_rows(table) + 1, finding->title, finding->id);
        table_add_row(table, TEXT(finding->id), TEXT(finding->title), TEXT(heading), SAVING_CELLS(finding),
                      NUMBER(finding->involved_ns), TEXT(worth_in_words(report, finding)),
                      TEXT(site ? site->label : NULL), TEXT(site_list(report, finding)), TEXT(site ? site->file : NULL),
                      NUMBER(site ? site->line : UNKNOWN), NUMBER(finding->process->rank),
                      NUMBER(finding->process_count), TEXT(where_in_words(report, &run->summary, finding)),
                      TEXT(evidence_in_words(report, finding)), TEXT(finding->advice), TEXT(finding->code),
                      TEXT(finding->numerics), TEXT(finding->expect));
    }
    if (diagnosis->joint.process && diagnosis->findings.count > 1)
        table->footnote = report_printf(report, "Savings do not add. Replaying all these fixes together %s.",
                                        worth_in_words(report, &diagnosis->joint));
    else if (diagnosis->replay.declined)
        table->footnote = replay_in_words(report, run);
    else if (array_count_if(finding, &diagnosis->findings, finding->saving.ns != UNKNOWN) > 1)
        table->footnote = "Savings do not add, since fixes may remove the same time.";
    add_joint_saving(report, &diagnosis->joint);
}

void report_findings_among(struct report *report, const struct run_result *run, const char *ids) {
    struct run_result narrowed = *run;
    narrowed.diagnosis = (struct diagnosis){.replay = run->diagnosis.replay};
    array_each(finding, &run->diagnosis.findings) {
        if (name_is_among(finding->id, ids))
            array_push(&narrowed.diagnosis.findings, *finding);
    }
    report_findings(report, &narrowed);
    array_free(&narrowed.diagnosis.findings);
}
