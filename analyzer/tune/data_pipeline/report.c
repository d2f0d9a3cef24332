#include "report/diff/diff.h"
#include "tune/data_pipeline/loader_search.h"
#include "tune/tune.h"

static void add_input_stall(struct report *report, const struct loader_search *search) {
    static const struct column columns[] = {
        {"found", NULL, .type = COLUMN_FLAG},        {"step_ns", NULL, .type = COLUMN_DURATION},
        {"wait_ns", NULL, .type = COLUMN_DURATION},  {"site", NULL, .type = COLUMN_TEXT},
        {"batch_ns", NULL, .type = COLUMN_DURATION}, {"batch_cpu_ns", NULL, .type = COLUMN_DURATION},
        {"cpus", NULL, .type = COLUMN_RATE},
    };
    const struct run_result *run = search->trials[0].run;
    const struct loader_stats *stats = &search->trials[0].stats;
    const struct finding *finding = run_finding(run, "input-stall");
    const struct site *site = finding ? finding->site : NULL;
    struct input_wait input_wait = input_wait_of(run);
    int64_t batch_ns = stats->batches ? stats->load_ns / stats->batches : UNKNOWN;
    int64_t cpu_ns = stats->batches ? stats->cpu_ns / stats->batches : UNKNOWN;
    double cpus = worker_counts_for(run, stats).cpus;
    table_add_row(report_add_table(report, columns, .key = "input_stall", .shape = TABLE_RECORD),
                  NUMBER(finding != NULL), NUMBER(input_wait.step_ns), NUMBER(input_wait.wait_ns),
                  TEXT(site ? site->label : NULL), NUMBER(batch_ns), NUMBER(cpu_ns), REAL(cpus));

    if (input_wait.wait_ns != UNKNOWN)
        HEADLINE(report, "The GPU waits for input for %s of each %s step (%s)%s%s.",
                 units_duration(input_wait.wait_ns).text, units_duration(input_wait.step_ns).text,
                 units_share(share_of(input_wait.wait_ns, input_wait.step_ns)).text, site ? ", at " : "",
                 site ? site->brief : "");
    else if (finding)
        HEADLINE(report, "%s", finding->evidence);
    else
        HEADLINE(report, "The input stall is unknown, since the trace has no steps with device times.");
    if (stats->batches)
        HEADLINE(report, "A batch takes %s to load, %s of it on a CPU%s.", units_duration(batch_ns).text,
                 units_duration(cpu_ns).text,
                 isnan(cpus) ? "" : report_printf(report, "; each process may use %.3g", cpus));
}

static const char *trial_outcome(const struct loader_search *search, const struct loader_trial *trial,
                                 const struct loader_trial *winner, enum verdict verdict) {
    static const char *const words[] = {[VERDICT_UNKNOWN] = "too few steps",
                                        [VERDICT_UNCHANGED] = "within the noise",
                                        [VERDICT_FASTER] = "faster",
                                        [VERDICT_SLOWER] = "slower"};
    if (trial == search->trials)
        return "as it is";
    if (trial == winner)
        return "winner";
    if (trial->failure)
        return "failed";
    bool is_tied = winner && verdict == VERDICT_FASTER && trial_change(winner, trial).verdict == VERDICT_UNCHANGED;
    return is_tied ? "tied" : words[verdict];
}

// clang-format off
#define SETTING_COLUMNS \
    {"num_workers", "Workers", .type = COLUMN_COUNT}, {"pin_memory", "Pinned", .type = COLUMN_FLAG}, \
    {"persistent_workers", "Persistent", .type = COLUMN_FLAG}, {"prefetch_factor", NULL, .type = COLUMN_COUNT}
// clang-format on
#define SETTING_CELLS(settings)                                                           \
    NUMBER((settings).workers), NUMBER((settings).pinned), NUMBER((settings).persistent), \
        NUMBER((settings).workers ? (settings).prefetch : UNKNOWN)

static void add_trials(struct report *report, const struct loader_search *search, const struct loader_trial *winner) {
    static const struct column columns[] = {
        SETTING_COLUMNS,
        {NULL, "Prefetch", .type = COLUMN_FIGURE},
        {"step_ns", "Step", .type = COLUMN_DURATION},
        {"wait_ns", "Input wait", .type = COLUMN_DURATION, .expendable = 1},
        {"change", NULL, .type = COLUMN_SHARE},
        {"change_low", NULL, .type = COLUMN_SHARE},
        {"change_high", NULL, .type = COLUMN_SHARE},
        {NULL, "Against first", .type = COLUMN_FIGURE},
        {"failure", NULL, .type = COLUMN_TEXT},
        {"outcome", "Outcome", .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(
        report, columns, .key = "trials", .title = search->count > 1 ? "DataLoader settings" : NULL,
        .footnote = "Times are for the mean step. Of settings that are tied within the noise, the earliest wins.");
    for (size_t i = 0; search->trials[0].stats.epochs && i < search->count; i++) {
        const struct loader_trial *trial = &search->trials[i];
        struct input_wait input_wait = trial->run ? input_wait_of(trial->run) : (struct input_wait){UNKNOWN, UNKNOWN};
        struct step_change change = trial_change(search->trials, trial);
        struct change mean = i ? change.by[STATISTIC_MEAN] : (struct change){.share = NAN, .low = NAN, .high = NAN};
        const char *prefetch = report_printf(report, "%ld", trial->settings.prefetch);
        table_add_row(table, SETTING_CELLS(trial->settings), TEXT(trial->settings.workers ? prefetch : ""),
                      NUMBER(input_wait.step_ns), NUMBER(input_wait.wait_ns), REAL(mean.share), REAL(mean.low),
                      REAL(mean.high), TEXT(signed_share(report, mean.share) ?: ""), TEXT(trial->failure),
                      TEXT(trial_outcome(search, trial, winner, change.verdict)));
        if (trial->failure)
            CAUTION(report, "With %s: %s.", loader_arguments(&report->arena, &trial->settings), trial->failure);
    }
}

static void add_winner(struct report *report, const struct loader_search *search, const struct loader_trial *winner) {
    static const struct column columns[] = {SETTING_COLUMNS, {"code", NULL, .type = COLUMN_CODE}};
    struct table *table = report_add_table(report, columns, .key = "winner", .shape = TABLE_RECORD);
    if (!winner) {
        table_add_row(table, NUMBER(UNKNOWN), NUMBER(UNKNOWN), NUMBER(UNKNOWN), NUMBER(UNKNOWN), TEXT(NULL));
        return;
    }
    const char *code =
        report_printf(report, "DataLoader(..., %s)", loader_arguments(&report->arena, &winner->settings));
    table_add_row(table, SETTING_CELLS(winner->settings), TEXT(code));
    struct change mean = trial_change(search->trials, winner).by[STATISTIC_MEAN];
    HEADLINE(report, "The winner changes the step by %s (95%% interval %s to %s):", signed_share(report, mean.share),
             signed_share(report, mean.low), signed_share(report, mean.high));
    HEADLINE(report, "%s", code);
    if (winner->settings.workers == search->trials[0].stats.settings.workers)
        return;
    if (search->trials[0].stats.risk == RISK_RANDOM)
        HEADLINE(report, "The dataset draws random numbers, and will draw others with these workers.");
    else if (search->trials[0].stats.risk == RISK_UNSEEN)
        HEADLINE(report, "%s Each worker has its own copy of that, and any random numbers will be others.",
                 search->trials[0].stats.reason);
}

static void report_search(struct report *report, const struct loader_search *search, bool can_rerun) {
    const struct run_result *run = search->trials[0].run;
    const struct finding *finding = run_finding(run, "input-stall");
    const struct loader_trial *winner = loader_search_winner(search);
    add_input_stall(report, search);
    if (!can_rerun && finding)
        HEADLINE(report, "%s", finding->advice);
    if (!can_rerun)
        HEADLINE(report, "A trace cannot be rerun: give the script or the command to try DataLoader settings.");
    else if (!search->trials[0].stats.epochs)
        HEADLINE(report, "The job made no DataLoader, or read from none, so there are no settings to try.");
    else if (input_wait_of(run).step_ns == UNKNOWN)
        HEADLINE(report, "With no steps to compare, no settings were tried.");
    else if (why_workers_are_unsafe(&search->trials[0].stats))
        HEADLINE(report, "No workers were added. %s", why_workers_are_unsafe(&search->trials[0].stats));
    if (search->count > 1 && !winner)
        HEADLINE(report, "There is no winner: no setting is faster than the job's own beyond the noise.");
    add_trials(report, search, winner);
    add_winner(report, search, winner);
    report_health(report, run);
}

int optimize_data_pipeline(struct job *job, struct report *report, struct error *err) {
    struct loader_search search = {.count = 1};
    bool can_rerun = workload_runs(&job->workload);
    if (!can_rerun)
        search.trials[0].run = job_analyze(job, NULL, err);
    if (can_rerun ? loader_search_run(&search, job, err) < 0 : !search.trials[0].run)
        return -1;
    report_search(report, &search, can_rerun);
    return 0;
}
