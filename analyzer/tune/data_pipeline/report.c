#include "report/diff/diff.h"
#include "tune/data_pipeline/loader_search.h"

static void add_stall(struct report *report, const struct loader_search *search) {
    static const struct column columns[] = {
        {"found", NULL, .type = COLUMN_FLAG},        {"step_ns", NULL, .type = COLUMN_DURATION},
        {"wait_ns", NULL, .type = COLUMN_DURATION},  {"site", NULL, .type = COLUMN_TEXT},
        {"batch_ns", NULL, .type = COLUMN_DURATION}, {"batch_cpu_ns", NULL, .type = COLUMN_DURATION},
        {"cpus", NULL, .type = COLUMN_RATE},
    };
    const struct summary *summary = search->entries[0].summary;
    const struct loader_stats *stats = &search->stats;
    const struct finding *finding = summary_finding(summary, "input-stall");
    const struct site *site = finding ? finding->site : NULL;
    struct stall stall = stall_of(summary);
    int64_t batch_ns = stats->batches ? stats->load_ns / stats->batches : UNKNOWN;
    int64_t cpu_ns = stats->batches ? stats->cpu_ns / stats->batches : UNKNOWN;
    double cpus = worker_counts_for(summary, stats).cpus;
    table_add_row(report_add_table(report, columns, .key = "input_stall", .shape = TABLE_RECORD),
                  NUMBER(finding != NULL), NUMBER(stall.step_ns), NUMBER(stall.wait_ns),
                  TEXT(site ? site->label : NULL), NUMBER(batch_ns), NUMBER(cpu_ns), REAL(cpus));

    if (stall.wait_ns != UNKNOWN)
        SAY(report, "The GPU waits for input for %s of each %s step (%s)%s%s.", units_duration(stall.wait_ns).text,
            units_duration(stall.step_ns).text, units_share(share_of(stall.wait_ns, stall.step_ns)).text,
            site ? ", at " : "", site ? site_brief(report, site) : "");
    else if (finding)
        SAY(report, "%s", finding->evidence);
    else
        SAY(report, "The input stall is unknown, since the trace has no steps with device times.");
    if (stats->batches)
        SAY(report, "A batch takes %s to load, %s of it on a CPU%s.", units_duration(batch_ns).text,
            units_duration(cpu_ns).text,
            isnan(cpus) ? "" : arena_printf(&report->arena, "; each process may use %.3g", cpus));
}

static const char *outcome_of(const struct loader_search *search, const struct entry *entry, const struct entry *winner,
                              enum verdict verdict) {
    static const char *const words[] = {[VERDICT_UNKNOWN] = "too few steps",
                                        [VERDICT_UNCHANGED] = "within the noise",
                                        [VERDICT_FASTER] = "faster",
                                        [VERDICT_SLOWER] = "slower"};
    if (entry == search->entries)
        return "as it is";
    if (entry == winner)
        return "winner";
    if (entry->failure)
        return "failed";
    bool ties = winner && verdict == VERDICT_FASTER && entry_change(winner, entry).verdict == VERDICT_UNCHANGED;
    return ties ? "tied" : words[verdict];
}

// clang-format off
#define SETTING_COLUMNS \
    {"num_workers", "Workers", .type = COLUMN_COUNT}, {"pin_memory", "Pinned", .type = COLUMN_FLAG}, \
    {"persistent_workers", "Persistent", .type = COLUMN_FLAG}, {"prefetch_factor", NULL, .type = COLUMN_COUNT}
// clang-format on
#define SETTING_CELLS(settings)                                                           \
    NUMBER((settings).workers), NUMBER((settings).pinned), NUMBER((settings).persistent), \
        NUMBER((settings).workers ? (settings).prefetch : UNKNOWN)

static void add_entries(struct report *report, const struct loader_search *search, const struct entry *winner) {
    static const struct column columns[] = {
        SETTING_COLUMNS,
        {NULL, "Prefetch", .type = COLUMN_FIGURE},
        {"step_ns", "Step", .type = COLUMN_DURATION},
        {"wait_ns", "Input wait", .type = COLUMN_DURATION, .expendable = 1},
        {"change", NULL, .type = COLUMN_SHARE},
        {"change_low", NULL, .type = COLUMN_SHARE},
        {"change_high", NULL, .type = COLUMN_SHARE},
        {NULL, "Change", .type = COLUMN_FIGURE},
        {"failure", NULL, .type = COLUMN_TEXT},
        {"outcome", "Outcome", .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(
        report, columns, .key = "trials", .title = search->count > 1 ? "DataLoader settings" : NULL,
        .footnote = "Times are for the mean step. Of settings that are tied within the noise, the earliest wins.");
    for (size_t i = 0; search->stats.passes && i < search->count; i++) {
        const struct entry *entry = &search->entries[i];
        struct stall stall = entry->summary ? stall_of(entry->summary) : (struct stall){UNKNOWN, UNKNOWN};
        struct step_change change = entry_change(search->entries, entry);
        struct change mean = i ? change.by[STATISTIC_MEAN] : (struct change){.share = NAN, .low = NAN, .high = NAN};
        const char *prefetch = arena_printf(&report->arena, "%ld", entry->settings.prefetch);
        table_add_row(table, SETTING_CELLS(entry->settings), TEXT(entry->settings.workers ? prefetch : ""),
                      NUMBER(stall.step_ns), NUMBER(stall.wait_ns), REAL(mean.share), REAL(mean.low), REAL(mean.high),
                      TEXT(signed_share(report, mean.share) ?: ""), TEXT(entry->failure),
                      TEXT(outcome_of(search, entry, winner, change.verdict)));
        if (entry->failure)
            CAUTION(report, "With %s: %s.", loader_arguments(&report->arena, &entry->settings), entry->failure);
    }
}

static void add_winner(struct report *report, const struct loader_search *search, const struct entry *winner) {
    static const struct column columns[] = {SETTING_COLUMNS, {"code", NULL, .type = COLUMN_CODE}};
    struct table *table = report_add_table(report, columns, .key = "winner", .shape = TABLE_RECORD);
    if (!winner) {
        table_add_row(table, NUMBER(UNKNOWN), NUMBER(UNKNOWN), NUMBER(UNKNOWN), NUMBER(UNKNOWN), TEXT(NULL));
        return;
    }
    const char *code =
        arena_printf(&report->arena, "DataLoader(..., %s)", loader_arguments(&report->arena, &winner->settings));
    table_add_row(table, SETTING_CELLS(winner->settings), TEXT(code));
    struct change mean = entry_change(search->entries, winner).by[STATISTIC_MEAN];
    SAY(report, "The winner changes the step by %s (95%% interval %s to %s):", signed_share(report, mean.share),
        signed_share(report, mean.low), signed_share(report, mean.high));
    SAY(report, "%s", code);
    if (winner->settings.workers == search->stats.settings.workers)
        return;
    if (search->stats.risk == RISK_RANDOM)
        SAY(report, "The dataset draws random numbers, and will draw others with these workers.");
    else if (search->stats.risk == RISK_UNSEEN)
        SAY(report, "%s Each worker has its own copy of that, and any random numbers will be others.",
            search->stats.reason);
}

void loader_search_report(struct report *report, const struct loader_search *search, bool can_rerun) {
    const struct summary *summary = search->entries[0].summary;
    const struct finding *finding = summary_finding(summary, "input-stall");
    const struct entry *winner = loader_search_winner(search);
    add_stall(report, search);
    if (!can_rerun && finding)
        SAY(report, "%s", finding->advice);
    if (!can_rerun)
        SAY(report, "A trace cannot be rerun: give the script or the command to try DataLoader settings.");
    else if (!search->stats.passes)
        SAY(report, "The job made no DataLoader, or read from none, so there are no settings to try.");
    else if (stall_of(summary).step_ns == UNKNOWN)
        SAY(report, "With no steps to compare, no settings were tried.");
    else if (why_workers_are_unsafe(&search->stats))
        SAY(report, "No workers were added. %s", why_workers_are_unsafe(&search->stats));
    if (search->count > 1 && !winner)
        SAY(report, "There is no winner: no setting is faster than the job's own beyond the noise.");
    add_entries(report, search, winner);
    add_winner(report, search, winner);
    report_health(report, summary);
}
