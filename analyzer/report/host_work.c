/* Reports the host's CUDA calls, and what launching cost. */
#include "report/sections.h"

void report_calls(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"share", "Of calls", .type = COLUMN_SHARE},
        {"count", "Count", .type = COLUMN_COUNT},
        {"median_ns", "Median", .type = COLUMN_DURATION, .expendable = 1},
        {"max_ns", "Max", .type = COLUMN_DURATION, .expendable = 2},
        {"failed", "Failed", .type = COLUMN_COUNT, .sparse = true},
        {"name", "Call", .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(report, columns, .key = "calls", .title = "CUDA calls",
                                           .overview_rows = FEW_ROWS, .shape = TABLE_RANKING);
    int64_t all_ns = array_sum(call, &summary->calls, call->durations.total);
    array_each(call, &summary->calls) {
        const struct histogram *durations = &call->durations;
        table_add_row(table, NUMBER(durations->total), REAL(share_of(durations->total, all_ns)),
                      NUMBER(durations->count), NUMBER(histogram_percentile(durations, 50)), NUMBER(durations->max),
                      NUMBER(call->failed), TEXT(call->name));
    }
}

static int64_t launches_per_step(const struct summary *summary) {
    int64_t launches = 0, steps = 0;
    array_each(timeline, &summary->timing.timelines) {
        array_each(group, &timeline->groups) {
            launches += group->warm_up ? 0 : group->host.launches * group->count;
            steps += group->warm_up ? 0 : group->count;
        }
    }
    return steps ? (launches + steps / 2) / steps : UNKNOWN;
}

void report_launch(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"overhead_ns", "Launch overhead (GPU idle)", .type = COLUMN_DURATION},
        {"overhead_share", "Its share of the span", .type = COLUMN_SHARE, .sparse = true, .detail = true},
        {"kernel_launches", "Kernel launches", .type = COLUMN_COUNT, .sparse = true},
        {"call_ns", "Host time in kernel launches", .type = COLUMN_DURATION, .sparse = true},
        {"median_call_ns", "Median launch call", .type = COLUMN_DURATION, .sparse = true},
        {"p99_call_ns", "p99 launch call", .type = COLUMN_DURATION, .sparse = true, .detail = true},
        {"short_kernel_share", "Of kernels, shorter than launch", .type = COLUMN_SHARE, .sparse = true},
        {"launches_per_step", "Launches per step", .type = COLUMN_COUNT, .sparse = true, .detail = true},
        {"median_queue_depth", "Median queue depth", .type = COLUMN_COUNT, .detail = true},
        {"max_queue_depth", "Deepest queue", .type = COLUMN_COUNT, .sparse = true, .detail = true},
        {"graph_launches", "Graph launches", .type = COLUMN_COUNT, .sparse = true},
        {"graph_call_ns", "Host time in graph launches", .type = COLUMN_DURATION, .sparse = true, .detail = true},
        {"graph_ops", "Ops run by graphs", .type = COLUMN_COUNT, .sparse = true, .detail = true},
        {"graph_time_share", NULL, .type = COLUMN_SHARE},
        {NULL, "Of kernel time, in graphs", .type = COLUMN_SHARE, .sparse = true},
        {"captured_launches", "Launches captured into graphs", .type = COLUMN_COUNT, .sparse = true, .detail = true},
        {"median_delay_ns", "Median delay to kernel start", .type = COLUMN_DURATION},
        {"p95_delay_ns", "p95 delay to kernel start", .type = COLUMN_DURATION, .sparse = true, .detail = true},
        {"matched_ops", NULL, .type = COLUMN_COUNT},
    };
    const struct launch_summary *launch = &summary->launch;
    const struct histogram *depths = &summary->timing.queue_depths;
    struct time_breakdown whole = {0};
    array_each(timeline, &summary->timing.timelines) {
        breakdown_add(&whole, &timeline->whole);
    }
    int64_t span_ns = breakdown_sum(&whole, ALL_CATEGORIES);
    double graph_share = share_of(launch->graph_kernel_ns, launch->kernel_ns);
    bool recorded = has_device_records(summary);
    struct table *table = report_add_table(report, columns, .key = "launch", .shape = TABLE_RECORD);
    table->title = launch->kernel_calls.count || launch->graph_calls.count ? "Launches" : NULL;
    table_add_row(table, NUMBER(span_ns ? whole.category_ns[IDLE_LAUNCH] : UNKNOWN),
                  REAL(share_of(whole.category_ns[IDLE_LAUNCH], span_ns)), NUMBER(launch->kernel_calls.count),
                  NUMBER(launch->kernel_calls.total), NUMBER(histogram_percentile(&launch->kernel_calls, 50)),
                  NUMBER(histogram_percentile(&launch->kernel_calls, 99)),
                  REAL(share_of(launch->short_kernels, launch->plain_kernels)), NUMBER(launches_per_step(summary)),
                  NUMBER(histogram_percentile(depths, 50)), NUMBER(histogram_percentile(depths, 100)),
                  NUMBER(launch->graph_calls.count), NUMBER(launch->graph_calls.total),
                  NUMBER(recorded ? launch->graph_ops : UNKNOWN), REAL(graph_share),
                  REAL(graph_share > 0 ? graph_share : NAN), NUMBER(launch->captured_calls),
                  NUMBER(histogram_percentile(&launch->delays, 50)), NUMBER(histogram_percentile(&launch->delays, 95)),
                  NUMBER(recorded ? launch->matched_ops : UNKNOWN));
}
