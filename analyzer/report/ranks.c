/* Compares the ranks: it lists the outliers, and the spread of each figure over ranks that do the same work. */
#include "analysis/ranks/peers.h"
#include "base/alloc.h"
#include "base/rank_list.h"
#include "report/timing.h"

static const struct {
    const char *key, *title, *noun;
    struct figure (*format)(int64_t);
} measures[MEASURE_COUNT] = {
    [MEASURE_TIME] = {"time_ns", "Time", "time", units_duration},
    [MEASURE_COMPUTE] = {"compute_ns", "Compute", "compute", units_duration},
    [MEASURE_IDLE] = {"idle_ns", "Idle", "idle", units_duration},
    [MEASURE_COMM] = {"comm_exposed_ns", "Exposed comm", "comm", units_duration},
    [MEASURE_OPS] = {"ops", "Ops", "ops", units_count},
    [MEASURE_MEMORY] = {"peak_bytes", "Peak memory", "memory", units_bytes},
};

static const char *in_words(struct report *report, enum measure measure, int64_t value) {
    return arena_strdup(&report->arena, measures[measure].format(value).text);
}

/* Returns, for example, "compute +12.0 ms, comm -11.8 ms", or NULL for a rank that is no outlier. */
static const char *difference_in_words(struct report *report, const struct peers *peers, const struct peer *peer) {
    const char *text = NULL;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!(peer->outlier_measures & 1U << measure))
            continue;
        int64_t excess = peer->values[measure] - peers->roles.items[peer->role].spreads[measure].median;
        text_append(&report->arena, &text, ", ", "%s %c%s", measures[measure].noun, excess > 0 ? '+' : '-',
                    in_words(report, measure, llabs(excess)));
    }
    return text;
}

static const char *basis_in_words(const struct peers *peers) {
    size_t per_step = array_count_if(role, &peers->roles, role->per_step);
    return per_step == peers->roles.count ? "Times and ops are for the mean step."
           : per_step ? "Times and ops are for the mean step, or for the whole span in a role that lacks steps."
                      : "Times and ops are for the whole span.";
}

static void list_ranks(struct report *report, const struct summary *summary, const struct peers *peers) {
    static const struct column columns[] = {
        TIMELINE_COLUMNS,
        {"host", "Host", .type = COLUMN_TEXT, .expendable = 4, .sparse = true},
        {"role", NULL, .type = COLUMN_ID},
        {NULL, "Role", .type = COLUMN_ID, .sparse = true},
        {"per_step", NULL, .type = COLUMN_FLAG},
        {"time_ns", "Time", .type = COLUMN_DURATION},
        {"compute_ns", "Compute", .type = COLUMN_DURATION, .sparse = true},
        {"idle_ns", "Idle", .type = COLUMN_DURATION, .sparse = true},
        {"comm_exposed_ns", "Comm", .type = COLUMN_DURATION, .expendable = 1, .sparse = true},
        {"ops", "Ops", .type = COLUMN_COUNT, .expendable = 3, .sparse = true},
        {"peak_bytes", "Memory", .type = COLUMN_BYTES, .expendable = 2, .sparse = true},
        {"outlier", NULL, .type = COLUMN_FLAG},
        {"difference", "Against the median", .type = COLUMN_PROSE, .sparse = true},
    };
    struct table *table =
        report_add_table(report, columns, .key = "ranks", .shape = TABLE_RANKING, .overview_rows = PER_GPU_ROWS);
    array_each(peer, &peers->list) {
        const struct device_timeline *timeline = peer->timeline;
        const int64_t *values = peer->values;
        int64_t role = (int64_t)peer->role + 1;
        table_add_row(table, TIMELINE_CELLS(timeline, timeline_brief(report, summary, timeline)),
                      TEXT(timeline->process->host), NUMBER(role), NUMBER(peers->roles.count > 1 ? role : UNKNOWN),
                      NUMBER(peers->roles.items[peer->role].per_step), NUMBER(values[MEASURE_TIME]),
                      NUMBER(values[MEASURE_COMPUTE]), NUMBER(values[MEASURE_IDLE]), NUMBER(values[MEASURE_COMM]),
                      NUMBER(values[MEASURE_OPS]), NUMBER(values[MEASURE_MEMORY]), NUMBER(peer->outlier_measures != 0),
                      TEXT(difference_in_words(report, peers, peer)));
    }
    table->title = summary->processes.count > 1 || peers->list.count > 2 ? "Ranks, outliers first" : NULL;
    table->footnote = basis_in_words(peers);
}

static void list_spreads(struct report *report, const struct summary *summary, const struct peers *peers) {
    static const struct column columns[] = {
        {"role", NULL, .type = COLUMN_ID},
        {NULL, "Role", .type = COLUMN_ID, .sparse = true},
        {"figure", NULL, .type = COLUMN_TEXT},
        {NULL, "Figure", .type = COLUMN_TEXT},
        {"min", NULL, .type = COLUMN_COUNT},
        {"median", NULL, .type = COLUMN_COUNT},
        {"max", NULL, .type = COLUMN_COUNT},
        {"min_rank", NULL, .type = COLUMN_ID},
        {"max_rank", NULL, .type = COLUMN_ID},
        {NULL, "Min", .type = COLUMN_FIGURE},
        {NULL, "Median", .type = COLUMN_FIGURE},
        {NULL, "Max", .type = COLUMN_FIGURE},
        {NULL, "Least", .type = COLUMN_TEXT, .expendable = 1, .sparse = true},
        {NULL, "Most", .type = COLUMN_TEXT, .sparse = true},
    };
    struct table *table = report_add_table(report, columns, .key = "spread", .title = "Spread over the ranks",
                                           .on_request = peers->list.count <= PER_GPU_ROWS,
                                           .overview_rows = (size_t)FEW_ROWS * MEASURE_COUNT);
    array_each(role, &peers->roles) {
        int64_t number = role - peers->roles.items + 1;
        for (enum measure measure = 0; measure < MEASURE_COUNT && role->timelines > 1; measure++) {
            const struct spread *spread = &role->spreads[measure];
            bool varies = spread->min != spread->max;
            if (spread->least)
                table_add_row(table, NUMBER(number), NUMBER(peers->roles.count > 1 ? number : UNKNOWN),
                              TEXT(measures[measure].key), TEXT(measures[measure].title), NUMBER(spread->min),
                              NUMBER(spread->median), NUMBER(spread->max), NUMBER(spread->least->process->rank),
                              NUMBER(spread->most->process->rank), TEXT(in_words(report, measure, spread->min)),
                              TEXT(in_words(report, measure, spread->median)),
                              TEXT(in_words(report, measure, spread->max)),
                              TEXT(varies ? timeline_brief(report, summary, spread->least) : NULL),
                              TEXT(varies ? timeline_brief(report, summary, spread->most) : NULL));
        }
    }
}

static void list_roles(struct report *report, const struct summary *summary, const struct peers *peers) {
    static const struct column columns[] = {
        {"role", "Role", .type = COLUMN_ID},
        {"devices", "GPUs", .type = COLUMN_COUNT},
        {"ranks", NULL, .type = COLUMN_TEXT},
        {NULL, "Who", .type = COLUMN_PROSE, .sparse = true},
    };
    const struct device_timeline *timelines = summary->timing.timelines.items;
    size_t *role_of = xcalloc(peers->list.count + 1, sizeof *role_of);
    struct rank_list *ranks = xcalloc(peers->roles.count + 1, sizeof *ranks);
    array_each(peer, &peers->list) {
        role_of[peer->timeline - timelines] = peer->role;
    }
    for (size_t i = 0; i < peers->list.count; i++)
        rank_list_add(&ranks[role_of[i]], timelines[i].process->rank, timelines[i].process->rank);

    struct table *table = report_add_table(report, columns, .key = "roles", .overview_rows = PER_GPU_ROWS);
    table->title = peers->roles.count > 1 && summary->processes.count > 1 ? "Roles" : NULL;
    table->footnote = "GPUs that run much the same kernels have one role, and are compared only with each other.";
    for (size_t i = 0; i < peers->roles.count; i++) {
        table_add_row(table, NUMBER((int64_t)i + 1), NUMBER(peers->roles.items[i].timelines),
                      TEXT(rank_list_text(&report->arena, &ranks[i])),
                      TEXT(rank_list_in_words(&report->arena, &ranks[i])));
        rank_list_free(&ranks[i]);
    }
    free(ranks);
    free(role_of);
}

static void headline_outliers(struct report *report, const struct summary *summary, const struct peers *peers) {
    size_t count = array_count_if(peer, &peers->list, peer->outlier_measures != 0);
    if (!count)
        return;
    const struct peer *furthest = peers->list.items;
    HEADLINE(report, "%s is %s: %s against the median%s.",
             count == 1 ? "The one outlier" : report_printf(report, "Of %zu outliers, the furthest", count),
             timeline_brief(report, summary, furthest->timeline), difference_in_words(report, peers, furthest),
             peers->roles.items[furthest->role].per_step ? " rank's step" : "");
}

void report_ranks(struct report *report, const struct summary *summary) {
    struct peers peers = peers_compare(summary);
    report_membership(report, summary, peers.roles.count);
    headline_outliers(report, summary, &peers);
    list_ranks(report, summary, &peers);
    list_spreads(report, summary, &peers);
    list_roles(report, summary, &peers);
    peers_free(&peers);
}

void report_hide_per_gpu_tables(struct report *report, const struct summary *summary) {
    static const char PER_RANK[] = "step_groups devices memory memory_sites processes";
    if (summary->timing.timelines.count <= PER_GPU_ROWS)
        return;
    array_each(table, &report->tables) {
        if (name_is_among((*table)->key, PER_RANK) || strcmp((*table)->section, "telemetry") == 0)
            (*table)->on_request = true;
    }
}
