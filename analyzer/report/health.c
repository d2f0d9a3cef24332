/* Reports how complete the recording is, and adds the cautions that go above the headline. */
#include "report/sections.h"

/* The start and end of a recording can explain up to this share of launches with no device record. */
static const double MAX_UNMATCHED_SHARE = 0.05;

/* These count the processes that have one problem. */
struct affected {
    const struct process_summary *first;
    int count;
};

struct audit {
    int64_t dropped_records, tracer_cpu_ns, missing_ranks, world_size;
    struct sampler_counts sampler;
    struct affected lossy, untimed;
    const char *loss;        /* the first note of lost records */
    int64_t unseen_launches; /* 0 unless they exceed MAX_UNMATCHED_SHARE */
    bool lacks_ranks;
    bool is_foreign; /* Another profiler recorded it, and may have stopped with any amount of work queued. */
};

static void add_affected(struct affected *affected, const struct process_summary *process) {
    affected->first = affected->first ?: process;
    affected->count++;
}

static void add_if_known(int64_t *total, int64_t value) {
    if (value == UNKNOWN)
        return;
    *total = *total == UNKNOWN ? 0 : *total;
    accumulate(total, value);
}

const char *first_loss(const struct process_summary *process) {
    const struct process_note *loss = array_find(note, &process->notes, note->level == NOTE_LOSS);
    return loss ? loss->text : NULL;
}

static struct audit audit_of(const struct summary *summary) {
    struct audit audit = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, .sampler = UNKNOWN_SAMPLER_COUNTS};
    int64_t ranks = 0, last_rank = UNKNOWN;
    array_each(entry, &summary->processes) {
        const struct process_summary *process = *entry;
        add_if_known(&audit.dropped_records, process->dropped_records);
        add_if_known(&audit.tracer_cpu_ns, process->tracer_cpu_ns);
        add_if_known(&audit.sampler.samples, process->sampler.samples);
        add_if_known(&audit.sampler.torn_samples, process->sampler.torn_samples);
        add_if_known(&audit.sampler.cpu_ns, process->sampler.cpu_ns);
        audit.world_size = MAX(audit.world_size, process->world_size);
        ranks += process->rank != last_rank;
        last_rank = process->rank;
        audit.is_foreign |= !process->format || strcmp(process->format, "zernel") != 0;
        if (process->no_device_times)
            add_affected(&audit.untimed, process);
        if (first_loss(process))
            add_affected(&audit.lossy, process);
        audit.loss = audit.loss ?: first_loss(process);
    }
    array_each(note, &summary->notes) {
        if (note->level == NOTE_LOSS && !audit.loss)
            audit.loss = note->text;
    }
    if (audit.world_size > 0 && ranks)
        audit.missing_ranks = MAX(audit.world_size - ranks, 0);
    /* Other profilers are often run on one rank alone. */
    audit.lacks_ranks = audit.missing_ranks > 0 && !audit.is_foreign && !summary->selection.ranks &&
                        !selection_filters_events(&summary->selection);

    const struct launch_summary *launch = &summary->launch;
    int64_t unseen = launch->launches_without_op + launch->untimed_ops;
    if (share_of(unseen, launch->kernel_calls.count + launch->graph_ops) > MAX_UNMATCHED_SHARE)
        audit.unseen_launches = unseen;
    return audit;
}

/* Returns " (rank 3)", or "" where the run has one process. */
static const char *affected_in_words(struct report *report, const struct summary *summary, struct affected affected) {
    if (affected.count > 1)
        return report_printf(report, " (%s and %d more)", process_brief(report, summary, affected.first),
                             affected.count - 1);
    const char *name = process_brief(report, summary, affected.first);
    return name ? report_printf(report, " (%s)", name) : "";
}

static bool may_hang(const struct summary *summary) {
    static const int64_t LONG_CALL_NS = INT64_C(5000000000);

    array_each(process, &summary->processes) {
        if (array_find(call, &(*process)->unfinished_calls, call->elapsed_ns >= LONG_CALL_NS))
            return true;
    }
    return false;
}

void report_cautions(struct report *report, const struct run_result *run) {
    const struct summary *summary = &run->summary;
    struct audit audit = audit_of(summary);
    report->simulated |= summary_is_simulated(summary);
    if (report->simulated)
        CAUTION(report, SIMULATED_CAUTION);
    if (run->stop_caution)
        CAUTION(report, "%s", run->stop_caution);
    caution_of_failed_launches(report, summary);
    if (audit.untimed.first)
        CAUTION(report, "No device times%s: %s", affected_in_words(report, summary, audit.untimed),
                audit.untimed.first->no_device_times);
    if (audit.loss)
        CAUTION(report, "Incomplete trace%s: %s", affected_in_words(report, summary, audit.lossy), audit.loss);
    if (audit.dropped_records > 0)
        CAUTION(report, "Dropped records: %s. Counts are too low, and lost work counts as idle time of unknown cause.",
                units_count(audit.dropped_records).text);
    if (audit.unseen_launches)
        CAUTION(report, "Launches with no device time: %s. Gaps that they leave in timed work have an unknown cause.",
                units_count(audit.unseen_launches).text);
    if (selection_filters_events(&summary->selection) && may_hang(summary))
        CAUTION(report, "The job may hang: a call never returned. To find out, analyse it with no selection.");
    if (run->ranks.spans_few_steps && !run_finding(run, "straggler"))
        CAUTION(report, "Only the last 1,000 collectives are compared, and those span under four steps. A rank that is "
                        "late once a step is not found; compare the ranks' own times.");
}

size_t report_copy_cautions(struct report *report, const struct run_result *run, const char *prefix) {
    struct report own = {0};
    report_cautions(&own, run);
    size_t count = own.cautions.count - own.simulated;
    for (size_t i = own.simulated; i < own.cautions.count; i++)
        CAUTION(report, "%s%s", prefix, own.cautions.items[i]);
    report_free(&own);
    return count;
}

static void report_notes(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"loss", NULL, .type = COLUMN_FLAG},
        {"text", "Note", .type = COLUMN_PROSE},
    };
    struct table *table =
        report_add_table(report, columns, .key = "notes", .title = "Notes", .overview_rows = PER_GPU_ROWS);
    array_each(note, &summary->notes) {
        table_add_row(table, NUMBER(UNKNOWN), NUMBER(UNKNOWN), TEXT(NULL), NUMBER(note->level == NOTE_LOSS),
                      TEXT(note->text));
    }
    array_each(process, &summary->processes) {
        array_each(note, &(*process)->notes) {
            table_add_row(table, PROCESS_CELLS(report, summary, *process), NUMBER(note->level == NOTE_LOSS),
                          TEXT(note->text));
        }
    }
}

struct table *report_calls_in_progress(struct report *report, const struct summary *summary, int64_t min_ns,
                                       const char *key, const char *title) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"thread", "Thread", .type = COLUMN_ID, .expendable = 1},
        {"elapsed_ns", "For at least", .type = COLUMN_DURATION},
        {"name", "Call", .type = COLUMN_TEXT},
        SITE_COLUMNS,
    };
    struct table *table = report_add_table(report, columns, .key = key, .title = title);
    array_each(process, &summary->processes) {
        array_each(call, &(*process)->unfinished_calls) {
            if (call->elapsed_ns >= min_ns)
                table_add_row(table, PROCESS_CELLS(report, summary, *process), NUMBER(call->thread),
                              NUMBER(call->elapsed_ns), TEXT(call->name), SITE_CELLS(call->site));
        }
    }
    return table;
}

void report_health(struct report *report, const struct run_result *run) {
    const struct summary *summary = &run->summary;
    static const struct column columns[] = {
        {"complete", "Complete", .type = COLUMN_FLAG},
        {"dropped_records", "Dropped records", .type = COLUMN_COUNT},
        {"launches_without_op", "Launches with no device record", .type = COLUMN_COUNT},
        {"ops_without_call", "Device ops with no call", .type = COLUMN_COUNT},
        {"untimed_ops", "Device ops with no time", .type = COLUMN_COUNT, .sparse = true},
        {"queued_ops", "Ops still queued at the stop", .type = COLUMN_COUNT, .sparse = true},
        {"missed_calls", "Calls that the hooks missed", .type = COLUMN_COUNT, .sparse = true},
        {"missing_ranks", "Ranks not in this report", .type = COLUMN_COUNT, .sparse = true},
        {"tracer_cpu_ns", "The tracer's own CPU time", .type = COLUMN_DURATION, .sparse = true},
        {"sampler_cpu_ns", NULL, .type = COLUMN_DURATION},
        {"samples", NULL, .type = COLUMN_COUNT},
        {"torn_samples", NULL, .type = COLUMN_COUNT},
    };
    report_cautions(report, run);

    struct audit audit = audit_of(summary);
    const struct launch_summary *launch = &summary->launch;
    bool is_complete =
        !audit.loss && !audit.lacks_ranks && audit.dropped_records <= 0 && (!audit.unseen_launches || audit.is_foreign);
    bool recorded = has_device_records(summary);
    struct table *table = report_add_table(report, columns, .key = "health", .title = "Health", .shape = TABLE_RECORD);
    table_add_row(table, NUMBER(is_complete), NUMBER(audit.dropped_records),
                  NUMBER(recorded ? launch->launches_without_op : UNKNOWN),
                  NUMBER(recorded ? launch->ops_without_call : UNKNOWN),
                  NUMBER(recorded ? launch->untimed_ops : UNKNOWN), NUMBER(recorded ? launch->queued_ops : UNKNOWN),
                  NUMBER(launch->missed_calls), NUMBER(audit.missing_ranks), NUMBER(audit.tracer_cpu_ns),
                  NUMBER(audit.sampler.cpu_ns), NUMBER(audit.sampler.samples), NUMBER(audit.sampler.torn_samples));
    report_notes(report, summary);
    report_calls_in_progress(report, summary, UNKNOWN, "unfinished_calls", "Calls in progress at the end");
}
