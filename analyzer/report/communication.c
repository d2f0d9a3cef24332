/* Reports collectives by size, who waits for whom, and where each rank of a hung job stands. */
#include "knowledge/nccl_name.h"
#include "report/sections.h"

/* Returns the bytes that each link carries for every byte of the collective, as nccl-tests defines it. */
static double bus_factor(const struct size_total *total) {
    double others = total->size > 0 ? 1 - 1 / (double)total->size : NAN;
    if (total->kind == COLLECTIVE_BROADCAST || total->kind == COLLECTIVE_REDUCE ||
        collective_is_point_to_point(total->kind))
        return 1;
    return total->kind == COLLECTIVE_UNKNOWN ? NAN : total->kind == COLLECTIVE_ALL_REDUCE ? 2 * others : others;
}

static int64_t per_call(int64_t total, int64_t count) {
    return count ? total / count : UNKNOWN;
}

/* Describes communication that is not NCCL's, such as vLLM's own all-reduce. */
static const char *other_kernels_in_words(struct report *report, const struct summary *summary) {
    int64_t ns = 0;
    array_each(kernel, &summary->kernels) {
        if (kernel->facts->category == CATEGORY_COMMUNICATION && !collective_is_kernel(kernel->name))
            accumulate(&ns, kernel->durations.total);
    }
    return ns ? report_printf(report, " Kernels that are not NCCL's communicated for %s more.", units_duration(ns).text)
              : "";
}

static void report_sizes(struct report *report, const struct run_result *run) {
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"count", "Calls", .type = COLUMN_COUNT, .expendable = 2},
        {"bytes", NULL, .type = COLUMN_BYTES},
        {"bucket_bytes", NULL, .type = COLUMN_BYTES},
        {NULL, "Size", .type = COLUMN_BYTES, .sparse = true},
        {"matched", NULL, .type = COLUMN_COUNT},
        {"mean_wait_ns", "Wait", .type = COLUMN_DURATION, .sparse = true},
        {"mean_transfer_ns", "Transfer", .type = COLUMN_DURATION, .sparse = true},
        {"algorithm_bytes_per_second", "Algorithm", .type = COLUMN_RATE, .expendable = 4, .sparse = true},
        {"bus_bytes_per_second", "Bus", .type = COLUMN_RATE, .sparse = true},
        {"exposed_ns", NULL, .type = COLUMN_DURATION},
        {"overlap_share", "Overlap", .type = COLUMN_SHARE, .expendable = 1},
        {"ranks", "Ranks", .type = COLUMN_COUNT, .expendable = 3, .sparse = true},
        {"operation", "Operation", .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(report, columns, .key = "collectives", .title = "Collectives",
                                           .shape = TABLE_RANKING, .overview_rows = MAIN_ROWS);
    array_each(row, &run->ranks.sizes) {
        const struct size_total *all = &row->all;
        bool has_bytes = all->bucket_bytes != UNKNOWN;
        double rate = !has_bytes     ? NAN
                      : row->matched ? share_of(row->matched_bytes, row->transfer_ns) * 1e9
                                     : share_of(all->bytes, all->total_ns) * 1e9;
        table_add_row(table, NUMBER(all->total_ns), NUMBER(all->count), NUMBER(has_bytes ? all->bytes : UNKNOWN),
                      NUMBER(all->bucket_bytes), NUMBER(has_bytes ? per_call(all->bytes, all->count) : UNKNOWN),
                      NUMBER(row->matched), NUMBER(per_call(row->wait_ns, row->matched)),
                      NUMBER(per_call(row->transfer_ns, row->matched)), REAL(rate), REAL(rate * bus_factor(all)),
                      NUMBER(all->exposed_ns), REAL(1 - share_of(all->exposed_ns, all->total_ns)), NUMBER(all->size),
                      TEXT(collective_kind_name(all->kind)));
    }
    const char *times = run->ranks.matched
                            ? "Wait is for the last rank to arrive; it and Transfer are means of one call."
                        : run->ranks.matching.has_order_mismatch
                            ? "The ranks' collectives could not be matched by their order, so times include waiting."
                            : "With no other rank to compare, times include waiting, and bandwidth is a lower bound.";
    table->footnote = report_printf(report, "Overlap is the share of Total that ran beside compute. %s%s", times,
                                    other_kernels_in_words(report, &run->summary));
}

static void report_waits(struct report *report, const struct run_result *run) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"device", "GPU", .type = COLUMN_ID, .expendable = 2, .sparse = true},
        {"matched", NULL, .type = COLUMN_COUNT},
        {"last_count", "Came last", .type = COLUMN_COUNT},
        {"late_ns", "Held up all", .type = COLUMN_DURATION},
        {"wait_ns", "Waited", .type = COLUMN_DURATION},
        {"transfer_ns", "Transfer", .type = COLUMN_DURATION, .expendable = 1},
        {"clock_offset_ns", "Clock", .type = COLUMN_DURATION, .sparse = true},
        {"clock_error_ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "collective_waits", .title = "Who waits for whom",
                                           .shape = TABLE_RANKING, .overview_rows = PER_GPU_ROWS);
    array_each(waiter, &run->ranks.waiters) {
        table_add_row(table, PROCESS_CELLS(report, &run->summary, waiter->process), NUMBER(waiter->device),
                      NUMBER(waiter->matched), NUMBER(waiter->last_count), NUMBER(waiter->late_ns),
                      NUMBER(waiter->wait_ns), NUMBER(waiter->transfer_ns),
                      NUMBER(run->ranks.matching.clocks[waiter->process->index].offset_ns),
                      NUMBER(run->ranks.matching.clocks[waiter->process->index].error_ns));
    }
    table->footnote = report_printf(
        report, "Collectives matched across ranks: %s%s.%s Clock is how far a rank's is ahead of the first's.",
        units_count(run->ranks.matched).text, run->ranks.matched_by_order ? ", by order and name" : "",
        run->ranks.matching.has_order_mismatch ? " Others did not line up in their order, and are left out." : "");
}

static const char *operation_brief(struct report *report, const struct stalled_operation *operation) {
    return operation->name && operation->site
               ? report_printf(report, "%s, at %s", operation->name, operation->site->brief)
               : operation->name;
}

// clang-format off
#define OPERATION_COLUMNS(key, title) \
    {key, NULL, .type = COLUMN_TEXT}, {key "_site", NULL, .type = COLUMN_TEXT}, {key "_stack", NULL, .type = COLUMN_TEXT}, \
    {NULL, title, .type = COLUMN_PROSE}
// clang-format on
#define OPERATION_CELLS(report, operation)                                                                        \
    TEXT((operation)->name), TEXT((operation)->site ? (operation)->site->label : NULL), TEXT((operation)->stack), \
        TEXT(operation_brief(report, operation))

void report_stalls(struct report *report, const struct run_result *run) {
    static const struct column columns[] = {
        {"ranks", NULL, .type = COLUMN_TEXT},
        {"count", NULL, .type = COLUMN_COUNT},
        {"odd", NULL, .type = COLUMN_FLAG},
        {"state", NULL, .type = COLUMN_TEXT},
        {"stalled_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "Ranks", .type = COLUMN_PROSE},
        OPERATION_COLUMNS("blocked_in", "In"),
        OPERATION_COLUMNS("last_finished", "Finished"),
        OPERATION_COLUMNS("first_unfinished", "Unfinished"),
        {NULL, "", .type = COLUMN_CODE},
    };
    struct table *table = report_add_table(
        report, columns, .key = "stalls", .title = "Where each rank stands", .shape = TABLE_CARDS,
        .overview_rows = MAIN_ROWS,
        .footnote = "These are the first rank's of each group. Later work may have finished with no record of it.");
    array_each(stall, &run->diagnosis.stalls) {
        const char *heading =
            report_printf(report, "%s%s: %s", stall->ranks, stall->is_cause ? " (the odd one)" : "", stall->state);
        table_add_row(table, TEXT(stall->ranks), NUMBER(stall->count), NUMBER(stall->is_cause), TEXT(stall->state),
                      NUMBER(stall->stalled_ns), TEXT(heading), OPERATION_CELLS(report, &stall->blocked_in),
                      OPERATION_CELLS(report, &stall->last_finished), OPERATION_CELLS(report, &stall->first_unfinished),
                      TEXT(stall->first_unfinished.stack ?: stall->blocked_in.stack ?: stall->last_finished.stack));
    }
}

void report_communication(struct report *report, const struct run_result *run) {
    report_sizes(report, run);
    report_waits(report, run);
}
