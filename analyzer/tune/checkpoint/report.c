/* Reports whether a model needs activation checkpointing. job_report.c does the same for a traced job. */
#include "tune/checkpoint/report.h"

#include "report/sections.h"

void report_checkpoint_code(struct report *report, int64_t first) {
    static const struct column columns[] = {{"for", "For", .type = COLUMN_TEXT}, {"code", "Code", .type = COLUMN_CODE}};
    struct table *table =
        report_add_table(report, columns, .key = "code", .title = "How to turn it on", .shape = TABLE_CARDS);
    table->footnote = "A block that is recomputed runs twice. A batch norm in it updates its running statistics twice, "
                      "and a generator of its own draws other numbers the second time.";
    const char *loop = first
                           ? report_printf(report,
                                           "for i, block in enumerate(self.blocks):\n"
                                           "    x = checkpoint(block, x, use_reentrant=False) if i < %ld else block(x)",
                                           first)
                           : "for block in self.blocks:\n    x = checkpoint(block, x, use_reentrant=False)";
    table_add_row(table, TEXT("PyTorch"),
                  TEXT(report_printf(report, "from torch.utils.checkpoint import checkpoint\n%s", loop)));
    table_add_row(table, TEXT("A Hugging Face model (every block)"),
                  TEXT("# newer transformers call it activation_checkpointing_enable\n"
                       "model.gradient_checkpointing_enable({\"use_reentrant\": False})"));
    table_add_row(table, TEXT("Hugging Face's Trainer (every block)"),
                  TEXT("TrainingArguments(..., gradient_checkpointing=True)"));
}

void report_checkpoint_verdict(struct report *report, const struct checkpoint_verdict *verdict) {
    static const struct column columns[] = {
        {"in_use", .type = COLUMN_FLAG},           {"needed", .type = COLUMN_FLAG},
        {"reaches_target", .type = COLUMN_FLAG},   {"capacity_bytes", .type = COLUMN_BYTES},
        {"target_bytes", .type = COLUMN_BYTES},    {"peak_bytes", .type = COLUMN_BYTES},
        {"gain_bytes", .type = COLUMN_BYTES},      {"gain_low_bytes", .type = COLUMN_BYTES},
        {"gain_high_bytes", .type = COLUMN_BYTES}, {"cost_share", .type = COLUMN_SHARE},
        {"cost_ns", .type = COLUMN_DURATION},      {"blocks", .type = COLUMN_COUNT},
    };
    table_add_row(report_add_table(report, columns, .key = "checkpoint", .shape = TABLE_RECORD),
                  NUMBER(verdict->in_use), NUMBER(verdict->needed), NUMBER(verdict->reaches_target),
                  NUMBER(verdict->capacity_bytes), NUMBER(verdict->target_bytes), NUMBER(verdict->peak_bytes),
                  NUMBER(verdict->gain_bytes), NUMBER(verdict->gain_low_bytes), NUMBER(verdict->gain_high_bytes),
                  REAL(verdict->cost_share), NUMBER(verdict->cost_ns), NUMBER(verdict->blocks));
}

static struct footprint with_blocks(const struct sizing *sizing, int64_t blocks, int64_t target_bytes) {
    struct model_setup setup = sizing->setup;
    setup.checkpointed = blocks;
    return footprint_of(&setup, sizing->batch, target_bytes);
}

/* Returns the fewest blocks to checkpoint, for a model that misses the target with none and meets it with all. */
static int64_t fewest_blocks(const struct sizing *sizing, int64_t target_bytes) {
    int64_t low = 0, high = model_setup_blocks(&sizing->setup);
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(with_blocks(sizing, middle, target_bytes).needed_bytes <= target_bytes ? &high : &low) = middle;
    }
    return high;
}

static void add_choices(struct report *report, const struct sizing *sizing, int64_t fewest, int64_t target_bytes) {
    static const struct column columns[] = {
        {"blocks", "Blocks", .type = COLUMN_COUNT},
        {"allocated_bytes", "Allocated", .type = COLUMN_BYTES},
        {"needed_bytes", "Needed", .type = COLUMN_BYTES},
        {"share", "Of the GPU", .type = COLUMN_SHARE},
        {"cost_share", "More arithmetic", .type = COLUMN_SHARE},
        {"largest", "Largest batch in the target", .type = COLUMN_COUNT},
    };
    struct model_setup setup = sizing->setup;
    struct table *table = report_add_table(
        report, columns, .key = "choices",
        .title = report_printf(report, "Blocks checkpointed, at a batch of %s", units_count(sizing->batch).text),
        .footnote = sizing_assumptions(report, &setup));
    const int64_t counts[] = {0, fewest, model_setup_blocks(&setup)};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (i && counts[i] == counts[i - 1])
            continue;
        setup.checkpointed = counts[i];
        struct footprint footprint = footprint_of(&setup, sizing->batch, target_bytes);
        table_add_row(table, NUMBER(counts[i]), NUMBER(footprint.allocated_bytes), NUMBER(footprint.needed_bytes),
                      REAL(share_of(footprint.needed_bytes, sizing->capacity_bytes)), REAL(footprint.recomputed_share),
                      NUMBER(largest_batch(&setup, target_bytes)));
    }
}

void report_checkpoint_model(struct report *report, const struct sizing *sizing, double target) {
    int64_t target_bytes = (int64_t)(target * (double)sizing->capacity_bytes),
            blocks = model_setup_blocks(&sizing->setup);
    struct footprint none = with_blocks(sizing, 0, target_bytes), all = with_blocks(sizing, blocks, target_bytes);
    struct checkpoint_verdict verdict = {
        .in_use = UNKNOWN,
        .needed = none.needed_bytes > target_bytes,
        .reaches_target = MIN(none.needed_bytes, all.needed_bytes) <= target_bytes,
        .capacity_bytes = sizing->capacity_bytes,
        .target_bytes = target_bytes,
        .peak_bytes = none.needed_bytes,
        .gain_bytes = MAX(none.allocated_bytes - all.allocated_bytes, 0),
        .gain_low_bytes = UNKNOWN,
        .gain_high_bytes = UNKNOWN,
        .cost_share = all.recomputed_share,
        .cost_ns = UNKNOWN,
        .blocks = blocks,
    };
    int64_t fewest = verdict.needed && verdict.reaches_target ? fewest_blocks(sizing, target_bytes) : 0;

    HEADLINE(report, "Checkpointing is %s: without it a batch of %s needs %s, and the target is %s, %s of %s.",
             !verdict.needed ? "not needed"
             : fewest        ? "needed"
                             : "not enough",
             units_count(sizing->batch).text, units_bytes(none.needed_bytes).text, units_bytes(target_bytes).text,
             units_share(target).text, capacity_in_words(report, sizing));
    HEADLINE(report, "On all %ld blocks it saves %s of the allocated peak, for %s more arithmetic in each step.",
             blocks, units_bytes(verdict.gain_bytes).text, units_share(verdict.cost_share).text);
    if (fewest && fewest < blocks)
        HEADLINE(report, "Checkpointing the first %ld is enough.", fewest);
    if (!verdict.reaches_target)
        HEADLINE(report, "It would still need %s. `zernel optimize batch-size --checkpointing` lists the ways out.",
                 units_bytes(all.needed_bytes).text);
    add_choices(report, sizing, fewest, target_bytes);
    report_checkpoint_verdict(report, &verdict);
    report_checkpoint_code(report, fewest < blocks ? fewest : 0);
    report_model(report, sizing, &none);
}
