/* Reports each kernel's theoretical occupancy, and how many waves of blocks its grid makes. */
#include "report/profile/deep.h"

static const char *limits_in_words(struct arena *arena, unsigned limits) {
    static const char *const names[] = {"warps", "registers", "shared memory", "blocks"};
    const char *words = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (limits >> i & 1)
            text_append(arena, &words, ", ", "%s", names[i]);
    return words;
}

static bool any_is_known(const struct summary *summary) {
    return array_find(row, &summary->efficiency.blocks, occupancy_of(row->gpu->capability, row->needs).blocks);
}

void headline_occupancy(struct report *report, const struct summary *summary) {
    if (summary->efficiency.blocks.count && !any_is_known(summary))
        HEADLINE(report,
                 "Occupancy is unknown: it needs the kernels' blocks and registers, and a compute capability that "
                 "this version knows.");
}

void report_occupancy(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"count", "Count", .type = COLUMN_COUNT, .expendable = 5},
        {"block_threads", "Block", .type = COLUMN_COUNT, .expendable = 1},
        {"registers", "Regs", .type = COLUMN_COUNT, .expendable = 2},
        {"shared_bytes", "Shared", .type = COLUMN_BYTES, .expendable = 3},
        {"blocks_per_sm", NULL, .type = COLUMN_COUNT},
        {"occupancy", "Occupancy", .type = COLUMN_SHARE},
        {"limiter", NULL, .type = COLUMN_TEXT},
        {NULL, "Limit", .type = COLUMN_TEXT},
        {"mean_grid_blocks", NULL, .type = COLUMN_REAL},
        {"waves", "Waves", .type = COLUMN_REAL},
        {"gpu", NULL, .type = COLUMN_TEXT},
        {NULL, "GPU", .type = COLUMN_TEXT, .sparse = true, .expendable = 4},
        {"short_name", "Kernel", .type = COLUMN_TEXT},
        {"name", NULL, .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(
        report, columns, .key = "occupancy", .title = any_is_known(summary) ? "Theoretical occupancy" : NULL,
        .on_request = true, .shape = TABLE_RANKING,
        .footnote = "Occupancy is of the warps that an SM can hold. Fast matmuls keep it low by design. "
                    "Under one wave, a grid cannot reach it.");
    array_each(row, &summary->efficiency.blocks) {
        struct block_needs needs = row->needs;
        struct occupancy occupancy = occupancy_of(row->gpu->capability, needs);
        double grid = row->blocks ? row->blocks / (double)row->count : NAN;
        double wave = (double)occupancy.blocks * row->gpu->sm_count;
        /* At full occupancy, no limit is worth naming. */
        const char *brief = occupancy.share == 1 ? "none" : limits_in_words(&report->arena, occupancy.limits);
        table_add_row(table, NUMBER(row->total_ns), NUMBER(row->count), NUMBER(needs.threads ?: UNKNOWN),
                      NUMBER(needs.registers ?: UNKNOWN), NUMBER(needs.registers ? needs.shared_bytes : UNKNOWN),
                      NUMBER(occupancy.blocks ?: UNKNOWN), REAL(occupancy.share),
                      TEXT(limits_in_words(&report->arena, occupancy.limits)), TEXT(brief), REAL(grid),
                      REAL(wave ? grid / wave : NAN), GPU_CELLS(summary, row->gpu), TEXT(row->kernel->short_name),
                      TEXT(row->kernel->name));
    }
}
