#include "report/profile/seconds.h"

#include "knowledge/gpu.h"
#include "report/sections.h"

static const double UNDER_USED = 0.7;

struct reading_stats {
    struct mean mean;
    double least, most;
};

#define STATS(gpu, reading) stats_of(gpu, offsetof(struct second, reading))

static struct reading_stats stats_of(const struct gpu_seconds *gpu, size_t offset) {
    struct reading_stats stats = {.least = NAN, .most = NAN};
    array_each(second, &gpu->seconds) {
        struct mean mean = *(const struct mean *)((const char *)second + offset);
        mean_add(&stats.mean, mean_of(mean), (int64_t)mean.weight);
        stats.least = fmin(stats.least, mean_of(mean));
        stats.most = fmax(stats.most, mean_of(mean));
    }
    return stats;
}

const char *second_bar(struct arena *arena, const struct second *second) {
    enum { CELLS = 20 };
    double share = mean_of(second->utilization);
    return isnan(share) ? NULL : share_bar(arena, share, CELLS);
}

// clang-format off
#define GPU_COLUMNS {"rank", NULL, .type = COLUMN_ID}, {"pid", NULL, .type = COLUMN_ID}, {"device", NULL, .type = COLUMN_ID}
#define GPU_CELLS(gpu) \
    NUMBER((gpu)->process ? (gpu)->process->rank : UNKNOWN), NUMBER((gpu)->process ? (gpu)->process->pid : UNKNOWN), NUMBER((gpu)->device)
// clang-format on

static void add_seconds_json(struct report *report, const gpu_seconds_list *gpus) {
    static const struct column columns[] = {
        GPU_COLUMNS,
        {"second", NULL, .type = COLUMN_ID},
        {"utilization", NULL, .type = COLUMN_SHARE},
        {"used_bytes", NULL, .type = COLUMN_BYTES},
        {"power_w", NULL, .type = COLUMN_COUNT},
    };
    struct table *table = report_add_table(report, columns, .key = "seconds");
    array_each(gpu, gpus) {
        array_each(second, &gpu->seconds) {
            table_add_row(table, GPU_CELLS(gpu), NUMBER(second - gpu->seconds.items),
                          REAL(mean_of(second->utilization)), rounded_cell(mean_of(second->used_bytes)),
                          rounded_cell(mean_of(second->power_w)));
        }
    }
}

static void add_seconds_text(struct report *report, const struct summary *summary, const struct gpu_seconds *gpu) {
    static const struct column columns[] = {
        {NULL, "Second", .type = COLUMN_ID},
        {NULL, "", .type = COLUMN_DRAWING},
        {NULL, "In use", .type = COLUMN_SHARE},
        {NULL, "Memory", .type = COLUMN_BYTES, .sparse = true},
        {NULL, "Watts", .type = COLUMN_COUNT, .sparse = true},
    };
    struct table *table = report_add_table(report, columns, .shape = TABLE_LIST);
    table->title = report_printf(report, "%s%s%s", gpu_in_words(report, summary, gpu->process, gpu->device),
                                 gpu->name ? ": " : "", gpu->name ?: "");
    if (!gpu->is_sampled)
        table->footnote =
            "The trace has no samples of its use. This is the job's own work and memory, from its first op.";
    array_each(second, &gpu->seconds) {
        table_add_row(table, NUMBER(second - gpu->seconds.items), TEXT(second_bar(&report->arena, second)),
                      REAL(mean_of(second->utilization)), rounded_cell(mean_of(second->used_bytes)),
                      rounded_cell(mean_of(second->power_w)));
    }
}

static void add_gpu_stats(struct report *report, const gpu_seconds_list *gpus, const struct summary *summary) {
    static const struct column columns[] = {
        GPU_COLUMNS,
        {"name", NULL, .type = COLUMN_TEXT},
        {"source", NULL, .type = COLUMN_TEXT},
        {"mean_utilization", NULL, .type = COLUMN_SHARE},
        {"min_utilization", NULL, .type = COLUMN_SHARE},
        {"max_utilization", NULL, .type = COLUMN_SHARE},
        {"mean_used_bytes", NULL, .type = COLUMN_BYTES},
        {"min_used_bytes", NULL, .type = COLUMN_BYTES},
        {"max_used_bytes", NULL, .type = COLUMN_BYTES},
        {"mean_power_w", NULL, .type = COLUMN_COUNT},
        {"min_power_w", NULL, .type = COLUMN_COUNT},
        {"max_power_w", NULL, .type = COLUMN_COUNT},
        {"under_used", NULL, .type = COLUMN_FLAG},
    };
    static const struct column text_columns[] = {
        {NULL, "", .type = COLUMN_TEXT},
        {NULL, "", .type = COLUMN_TEXT},
        {NULL, "In use", .type = COLUMN_SHARE},
        {NULL, "Memory", .type = COLUMN_BYTES, .sparse = true},
        {NULL, "Watts", .type = COLUMN_COUNT, .sparse = true},
    };
    struct table *table = report_add_table(report, columns, .key = "gpus");
    struct table *text =
        report_add_table(report, text_columns, .title = "Over all seconds",
                         .footnote = "In use is the share of each second in which some work was running.");
    array_each(gpu, gpus) {
        struct reading_stats utilization = STATS(gpu, utilization), bytes = STATS(gpu, used_bytes),
                             watts = STATS(gpu, power_w);
        table_add_row(table, GPU_CELLS(gpu), TEXT(gpu->name), TEXT(gpu->is_sampled ? "nvml" : "ops"),
                      REAL(mean_of(utilization.mean)), REAL(utilization.least), REAL(utilization.most),
                      rounded_cell(mean_of(bytes.mean)), rounded_cell(bytes.least), rounded_cell(bytes.most),
                      rounded_cell(mean_of(watts.mean)), rounded_cell(watts.least), rounded_cell(watts.most),
                      NUMBER(isnan(utilization.least) ? UNKNOWN : mean_of(utilization.mean) < UNDER_USED));
        table_add_row(text, TEXT(gpu_in_words(report, summary, gpu->process, gpu->device)), TEXT("average"),
                      REAL(mean_of(utilization.mean)), rounded_cell(mean_of(bytes.mean)),
                      rounded_cell(mean_of(watts.mean)));
        table_add_row(text, TEXT(""), TEXT("minimum"), REAL(utilization.least), rounded_cell(bytes.least),
                      rounded_cell(watts.least));
        table_add_row(text, TEXT(""), TEXT("maximum"), REAL(utilization.most), rounded_cell(bytes.most),
                      rounded_cell(watts.most));
    }
}

static void suggest_next_command(struct report *report, const gpu_seconds_list *gpus, const struct summary *summary) {
    const struct gpu_seconds *worst = NULL;
    double least = UNDER_USED;
    int count = 0;
    array_each(gpu, gpus) {
        double mean = mean_of(STATS(gpu, utilization).mean);
        count += mean < UNDER_USED;
        worst = mean < least ? gpu : worst;
        least = fmin(least, mean);
    }
    if (worst)
        report->closing =
            report_printf(report, "%s is under-used, at %s of the time%s. To see what it waits for, run `%s`.",
                          gpu_in_words(report, summary, worst->process, worst->device), units_share(least).text,
                          count > 1 ? report_printf(report, ", and is the least used of %d that are", count) : "",
                          summary ? "zernel optimize scan TRACE" : "zernel profile run JOB");
}

void report_seconds(struct report *report, const gpu_seconds_list *gpus, const struct summary *summary, bool has_bars) {
    array_each(gpu, gpus) {
        report->simulated |= gpu_is_simulated(gpu->name) || (gpu->process && gpu->process->simulated);
        if (has_bars)
            add_seconds_text(report, summary, gpu);
    }
    if (report->simulated)
        CAUTION(report, "Simulated GPU: the figures in this report are modelled, not measured.");
    add_seconds_json(report, gpus);
    add_gpu_stats(report, gpus, summary);
    suggest_next_command(report, gpus, summary);
}
