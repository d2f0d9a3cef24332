/* Reports the replay's own error, what it predicts, and the critical path. */
#include "report/timing.h"

static const char *const kind_names[PATH_KIND_COUNT] = {"kernel", "copy", "host", "delay"};
static const char *const kind_words[PATH_KIND_COUNT] = {"kernels", "copies", "the host", "delays"};

static int64_t sum_path(const struct diagnosis *diagnosis, int64_t kind_ns[PATH_KIND_COUNT]) {
    int64_t total_ns = 0;
    array_each(part, &diagnosis->critical_path) {
        accumulate(&kind_ns[part->kind], whole_ns(part->ns));
        accumulate(&total_ns, whole_ns(part->ns));
    }
    return total_ns;
}

/* Says what would limit the job after the what-if, which explains a gain that is smaller than hoped. */
static const char *next_limit_in_words(struct report *report, const struct diagnosis *diagnosis) {
    static const double MOST = 0.5;
    int64_t kind_ns[PATH_KIND_COUNT] = {0}, total_ns = sum_path(diagnosis, kind_ns);
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++)
        if (share_of(kind_ns[kind], total_ns) > MOST)
            return report_printf(report, " Then %s would be %s of the critical path.", kind_words[kind],
                                 units_share(share_of(kind_ns[kind], total_ns)).text);
    return "";
}

void headline_what_if(struct report *report, const struct run_result *run) {
    const struct replay_summary *replay = &run->diagnosis.replay;
    if (!replay->what_if)
        return;
    if (replay->declined) {
        HEADLINE(report, "What if %s: no prediction. Replay is not trusted, since %s.", replay->what_if,
                 replay->declined);
        return;
    }
    struct figure low = units_duration(replay->predicted_low_ns), high = units_duration(replay->predicted_high_ns);
    double speed = (double)MAX(replay->replayed_ns, 1) / (double)MAX(replay->predicted_ns, 1);
    HEADLINE(report, "What if %s: %s would take %s%s instead of %s, which is %.2f times as %s.%s%s", replay->what_if,
             step_in_words(report, &run->summary, &replay->step), units_duration(replay->predicted_ns).text,
             strcmp(low.text, high.text) ? report_printf(report, " (%s to %s)", low.text, high.text) : "",
             units_duration(replay->replayed_ns).text, MAX(speed, 1 / speed), speed < 1 ? "slow" : "fast",
             replay->remark, next_limit_in_words(report, &run->diagnosis));
}

const char *replay_in_words(struct report *report, const struct run_result *run) {
    const struct replay_summary *replay = &run->diagnosis.replay;
    if (replay->declined)
        return report_printf(report, "Replay predicts nothing, since %s.", replay->declined);
    return report_printf(
        report, "With nothing changed, replay is within %s of %s.",
        units_share(share_of(llabs(replay->replayed_ns - replay->measured_ns), replay->measured_ns)).text,
        step_in_words(report, &run->summary, &replay->step));
}

void report_replay(struct report *report, const struct run_result *run) {
    static const struct column columns[] = {
        {"trusted", "Trusted", .type = COLUMN_FLAG},
        {"reason", NULL, .type = COLUMN_TEXT},
        {"rank", "Rank", .type = COLUMN_ID, .sparse = true},
        {"steps", "Steps replayed", .type = COLUMN_COUNT, .sparse = true},
        {"window_ns", "Recording replayed", .type = COLUMN_DURATION, .detail = true},
        {"measured_ns", "Measured", .type = COLUMN_DURATION},
        {"replayed_ns", "Replayed", .type = COLUMN_DURATION},
        {"what_if", NULL, .type = COLUMN_TEXT},
        {"predicted_ns", "Predicted", .type = COLUMN_DURATION, .sparse = true},
        {"predicted_low_ns", NULL, .type = COLUMN_DURATION},
        {"predicted_high_ns", NULL, .type = COLUMN_DURATION},
        {"latency_ns", "Launch latency", .type = COLUMN_DURATION, .detail = true},
        {"queued_gap_ns", "Gap between queued ops", .type = COLUMN_DURATION, .detail = true},
        {"full_queue", "Launches in a full queue", .type = COLUMN_COUNT, .sparse = true, .detail = true},
    };
    const struct replay_summary *replay = &run->diagnosis.replay;
    struct table *table = report_add_table(report, columns, .key = "replay", .shape = TABLE_RECORD, .on_request = true);
    table_add_row(table, NUMBER(!replay->declined), TEXT(replay->declined),
                  NUMBER(replay->step.process ? replay->step.process->rank : UNKNOWN), NUMBER(replay->steps),
                  NUMBER(replay->window_ns), NUMBER(replay->measured_ns), NUMBER(replay->replayed_ns),
                  TEXT(replay->what_if), NUMBER(replay->predicted_ns), NUMBER(replay->predicted_low_ns),
                  NUMBER(replay->predicted_high_ns), NUMBER(replay->latency_ns), NUMBER(replay->queued_gap_ns),
                  NUMBER(replay->queue_depth));
    if (!replay->step.process || replay->measured_ns == UNKNOWN)
        return;
    table->title = "Replay";
    table->footnote = replay_in_words(report, run);
    table->on_request =
        !replay->declined || run->diagnosis.findings.count; /* The findings' footnote gives the reason. */
}

static const char *shares_in_words(struct report *report, const int64_t *kind_ns, int64_t total_ns) {
    const char *text = NULL;
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++)
        if (kind_ns[kind])
            text_append(&report->arena, &text, ", ", "%s %s", kind_words[kind],
                        units_share(share_of(kind_ns[kind], total_ns)).text);
    return text;
}

void report_critical_path(struct report *report, const struct run_result *run) {
    static const struct column columns[] = {
        {"total_ns", "Time", .type = COLUMN_DURATION}, {"share", "Of path", .type = COLUMN_SHARE},
        {"kind", "Kind", .type = COLUMN_TEXT},         {"name", NULL, .type = COLUMN_TEXT},
        {"site", NULL, .type = COLUMN_TEXT},           {NULL, "What", .type = COLUMN_TEXT},
    };
    const struct diagnosis *diagnosis = &run->diagnosis;
    int64_t kind_ns[PATH_KIND_COUNT] = {0}, total_ns = sum_path(diagnosis, kind_ns);
    struct table *table =
        report_add_table(report, columns, .key = "critical_path", .shape = TABLE_RANKING, .overview_rows = MAIN_ROWS);
    array_each(part, &diagnosis->critical_path) {
        const char *what = part->site                ? part->site->brief
                           : part->kind == PATH_HOST ? report_printf(report, "in and before %s", part->name)
                                                     : part->short_name;
        table_add_row(table, NUMBER(whole_ns(part->ns)), REAL(share_of(whole_ns(part->ns), total_ns)),
                      TEXT(kind_names[part->kind]), TEXT(part->name), TEXT(part->site ? part->site->label : NULL),
                      TEXT(what));
    }
    if (!total_ns)
        return;
    table->title = report_printf(report, "Critical path%s%s", diagnosis->replay.steps ? " of a step" : "",
                                 diagnosis->replay.what_if ? ", after the what-if" : "");
    table->footnote = report_printf(report, "Of the path, %s. %s", shares_in_words(report, kind_ns, total_ns),
                                    replay_in_words(report, run));
}
