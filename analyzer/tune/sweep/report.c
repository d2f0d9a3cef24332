#include "tune/sweep/report.h"

#include "report/sections.h"

static const char *const STATUS_NAMES[] = {
    [TRIAL_FITS] = "ok", [TRIAL_OUT_OF_MEMORY] = "out of memory", [TRIAL_FAILED] = "failed"};

static const char *rate_in_words(const struct trial *trial, struct arena *arena) {
    double rate = trial_throughput(trial);
    if (isnan(rate))
        return NULL;
    return rate < 100 ? arena_printf(arena, "%.3g", rate) : arena_strdup(arena, units_count(llround(rate)).text);
}

const char *trial_in_words(const struct trial *trial, struct arena *arena) {
    if (trial->status != TRIAL_FITS)
        return trial->status == TRIAL_FAILED ? trial->remark
                                             : arena_printf(arena, "out of memory: it %s", trial->remark);
    return arena_printf(arena, "%s %s/s, %s %s, peak %s", rate_in_words(trial, arena) ?: "unknown",
                        trial->batch != UNKNOWN ? "samples"
                        : trial->steps          ? "steps"
                                                : "runs",
                        units_duration(trial->median_ns).text, trial->steps ? "a step" : "in all",
                        units_bytes(trial->memory.peak_bytes).text);
}

static const char *values_in_words(struct report *report, const struct series *series) {
    return series->values.count ? series_label(&(struct sweep){0}, series, UNKNOWN, &report->arena) : NULL;
}

// clang-format off
#define SERIES_COLUMNS \
    {"series", NULL, .type = COLUMN_ID}, {"command", NULL, .type = COLUMN_TEXT}, \
    {NULL, "Command", .type = COLUMN_TEXT, .sparse = true}, {"values", "Values", .type = COLUMN_TEXT, .sparse = true}
// clang-format on
#define SERIES_CELLS(report, sweep, one)                                                         \
    NUMBER((one) - (sweep)->series.items), TEXT((sweep)->commands.items[(one)->command].name),   \
        TEXT((sweep)->commands.count > 1 ? (sweep)->commands.items[(one)->command].name : NULL), \
        TEXT(values_in_words(report, one))

static int by_batch(const void *left, const void *right) {
    return COMPARE(((const struct trial *)left)->batch, ((const struct trial *)right)->batch);
}

/* A run that gave no figure has an empty cell, since "unknown" would suggest that it has one. */
static union cell figure_or_blank(struct report *report, bool is_known, struct figure words) {
    return TEXT(is_known ? arena_strdup(&report->arena, words.text) : "");
}

static void add_run(struct report *report, struct table *table, const struct sweep *sweep, const struct series *series,
                    const struct trial *trial, bool is_best) {
    bool fits = trial->status == TRIAL_FITS;
    double headroom = fits ? trial_headroom(trial) : NAN;
    const char *result = is_best ? "recommended" : STATUS_NAMES[trial->status];
    if (fits && !trial_fits(trial, series))
        result = "made no optimizer step, so it is not compared";
    else if (fits && !trial->steps)
        result = report_printf(report, "%s; no steps, so timed as a whole", result);
    if (trial->status == TRIAL_FAILED)
        result = trial->remark;
    else if (trial->remark)
        result = report_printf(report, "%s: %s", result, trial->remark);
    table_add_row(
        table, SERIES_CELLS(report, sweep, series), NUMBER(trial->batch), TEXT(STATUS_NAMES[trial->status]),
        NUMBER(is_best), NUMBER(fits ? trial->steps : UNKNOWN), REAL(trial_throughput(trial)),
        TEXT(rate_in_words(trial, &report->arena) ?: ""), NUMBER(trial->median_ns),
        figure_or_blank(report, fits, units_duration(trial->median_ns)), NUMBER(trial->p95_ns),
        figure_or_blank(report, trial->steps, units_duration(trial->p95_ns)), NUMBER(trial->memory.peak_bytes),
        figure_or_blank(report, trial->memory.peak_bytes != UNKNOWN, units_bytes(trial->memory.peak_bytes)),
        NUMBER(trial->memory.capacity_bytes), REAL(headroom), figure_or_blank(report, fits, units_share(headroom)),
        NUMBER(trial->has_trained), TEXT(trial->remark), TEXT(trial->folder), TEXT(result));
}

static void add_runs(struct report *report, const struct sweep *sweep) {
    static const struct column columns[] = {
        SERIES_COLUMNS,
        {"batch", "Batch", .type = COLUMN_ID, .sparse = true},
        {"status", NULL, .type = COLUMN_TEXT},
        {"recommended", NULL, .type = COLUMN_FLAG},
        {"steps", NULL, .type = COLUMN_COUNT},
        {"throughput", NULL, .type = COLUMN_SHARE},
        {NULL, "Throughput", .type = COLUMN_FIGURE},
        {"latency_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "Latency", .type = COLUMN_FIGURE},
        {"p95_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "p95", .type = COLUMN_FIGURE, .expendable = 1},
        {"peak_bytes", NULL, .type = COLUMN_BYTES},
        {NULL, "Peak memory", .type = COLUMN_FIGURE},
        {"capacity_bytes", NULL, .type = COLUMN_BYTES},
        {"headroom", NULL, .type = COLUMN_SHARE},
        {NULL, "Free of GPU", .type = COLUMN_FIGURE},
        {"trained", NULL, .type = COLUMN_FLAG},
        {"remark", NULL, .type = COLUMN_TEXT},
        {"trace", NULL, .type = COLUMN_PATH},
        {NULL, "Result", .type = COLUMN_PROSE},
    };
    struct table *table = report_add_table(
        report, columns, .key = "runs", .title = "Runs",
        .footnote = "Throughput is samples a second, taking a step for one batch. Latency is the median steady step. "
                    "Peak memory is what the job took from CUDA; Free also allows for what else NVML saw on the GPU.");
    array_each(series, &sweep->series) {
        const struct trial *best = series_recommended(series, sweep->headroom);
        ARRAY(struct trial) sorted = {0};
        array_append(&sorted, &series->trials);
        array_sort(&sorted, by_batch);
        array_each(trial, &sorted) {
            add_run(report, table, sweep, series, trial, best && best->batch != UNKNOWN && trial->batch == best->batch);
        }
        array_free(&sorted);
    }
}

static const char *limit_in_words(struct report *report, const struct series *series) {
    struct batch_bounds bounds = series_bounds(series);
    if (!bounds.fits)
        return bounds.is_exact ? " Not even a batch of 1 fits." : "";
    if (bounds.is_exact)
        return report_printf(report, " The largest batch that fits is %ld.", bounds.fits);
    if (!series->max_batch || series_next(series))
        return "";
    return report_printf(report, " The largest batch is at least %ld: %s.", bounds.fits,
                         bounds.fits >= series->max_batch ? "raise --max-batch to search on"
                                                          : "a run failed for another reason, which ended the search");
}

static void headline_series(struct report *report, const struct sweep *sweep, const struct series *series) {
    const struct trial *best = series_recommended(series, sweep->headroom);
    const char *label = series_label(sweep, series, UNKNOWN, &report->arena);
    const char *prefix = *label ? report_printf(report, "%s: ", label) : "";
    if (series->batches.items[0] == UNKNOWN)
        HEADLINE(report, "%s%s.", prefix, trial_in_words(series->trials.items, &report->arena));
    else if (best)
        HEADLINE(report, "%sUse a batch of %ld, the fastest that leaves %g%% of memory free: %s.%s", prefix,
                 best->batch, 100 * sweep->headroom, trial_in_words(best, &report->arena),
                 limit_in_words(report, series));
    else if (series_bounds(series).fits)
        HEADLINE(report, "%sNo batch is recommended: none had what it asked for and left %g%% of memory free.%s",
                 prefix, 100 * sweep->headroom, limit_in_words(report, series));
    else
        HEADLINE(report, "%sNo run %s.%s", prefix, series_trains(series) ? "survived an optimizer step" : "succeeded",
                 limit_in_words(report, series));
    if (best && best->was_stopped && !series_trains(series))
        CAUTION(report,
                "%sNo optimizer was seen before the runs were stopped. If the job trains later, the "
                "batch may not fit then: use --steps all.",
                prefix);
}

static void add_series(struct report *report, const struct sweep *sweep) {
    static const struct column columns[] = {
        SERIES_COLUMNS,
        {"recommended_batch", NULL, .type = COLUMN_ID},
        {"largest_batch", NULL, .type = COLUMN_ID},
        {"largest_is_exact", NULL, .type = COLUMN_FLAG},
    };
    static const struct column value_columns[] = {
        {"series", NULL, .type = COLUMN_ID}, {"name", NULL, .type = COLUMN_TEXT}, {"value", NULL, .type = COLUMN_TEXT}};
    struct table *table = report_add_table(report, columns, .key = "series");
    struct table *values = report_add_table(report, value_columns, .key = "series_values");
    array_each(series, &sweep->series) {
        const struct trial *best = series_recommended(series, sweep->headroom);
        struct batch_bounds bounds = series_bounds(series);
        table_add_row(table, SERIES_CELLS(report, sweep, series), NUMBER(best ? best->batch : UNKNOWN),
                      NUMBER(bounds.fits || bounds.is_exact ? bounds.fits : UNKNOWN), NUMBER(bounds.is_exact));
        array_each(value, &series->values) {
            table_add_row(values, NUMBER(series - sweep->series.items), TEXT(value->name), TEXT(value->value));
        }
        if (series->trials.count)
            headline_series(report, sweep, series);
    }
}

static void add_commands(struct report *report, const struct sweep *sweep) {
    static const struct column columns[] = {{"name", "Name", .type = COLUMN_TEXT},
                                            {"command", "Command", .type = COLUMN_PROSE}};
    struct table *table = report_add_table(report, columns, .key = "commands", .title = "Commands");
    array_each(command, &sweep->commands) {
        table_add_row(table, TEXT(command->name), TEXT(command->value));
    }
}

void report_sweep(struct report *report, const struct sweep *sweep) {
    static const struct column columns[] = {{"complete", NULL, .type = COLUMN_FLAG},
                                            {"headroom", NULL, .type = COLUMN_SHARE}};
    size_t runs = 0, failures = 0;
    bool is_complete = !array_find(series, &sweep->series, series_next(series));
    array_each(series, &sweep->series) {
        runs += series->trials.count;
        failures += array_count_if(trial, &series->trials, trial->status == TRIAL_FAILED);
    }
    report->simulated = sweep->simulated;
    if (sweep->simulated)
        CAUTION(report, SIMULATED_CAUTION);
    if (!is_complete)
        CAUTION(report, "The sweep is unfinished. Runs that had ended: %zu.", runs);
    if (failures)
        CAUTION(report, "Runs that failed for another reason than memory: %zu of %zu.", failures, runs);
    table_add_row(report_add_table(report, columns, .key = "sweep", .shape = TABLE_RECORD), NUMBER(is_complete),
                  REAL(sweep->headroom));
    add_series(report, sweep);
    add_runs(report, sweep);
    add_commands(report, sweep);
}
