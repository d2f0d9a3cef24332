/* `zernel optimize batch-size`: the batches that fit, what the memory goes on, and what other options would change. */
#include "tune/sizing/report.h"
#include "report/sections.h"

enum { USUAL_LORA_RANK = 16 };

// clang-format off
#define PEAK_COLUMNS(allocated, needed) \
    {"allocated_bytes", allocated, .type = COLUMN_BYTES}, {"reserved_bytes", NULL, .type = COLUMN_BYTES}, \
    {"needed_bytes", needed, .type = COLUMN_BYTES}
// clang-format on
#define PEAK_CELLS(footprint) \
    NUMBER((footprint).allocated_bytes), NUMBER((footprint).reserved_bytes), NUMBER((footprint).needed_bytes)

static void add_sizes(struct report *report, const struct sizing *sizing, struct batch_sizes sizes) {
    static const struct column columns[] = {
        {"choice", "Choice", .type = COLUMN_TEXT},
        {"batch", "Batch", .type = COLUMN_COUNT},
        PEAK_COLUMNS("Allocated", "Needed"),
        {NULL, "Meaning", .type = COLUMN_PROSE},
    };
    const struct {
        const char *name, *meaning;
        int64_t batch;
    } choices[] = {
        {"largest", "nothing to spare, so it may fail", sizes.largest},
        {"recommended", sizes.is_tight ? "little to spare" : "10% or more to spare", sizes.recommended},
        {"safe", "15% to spare, even if outputs and gradients are kept", sizes.safe},
    };
    struct table *table = report_add_table(report, columns, .key = "batch_sizes", .title = "Batch sizes");
    for (size_t i = 0; i < COUNT_OF(choices) && choices[i].batch; i++) {
        struct footprint footprint = footprint_of(&sizing->setup, choices[i].batch, sizing->capacity_bytes);
        table_add_row(table, TEXT(choices[i].name), NUMBER(choices[i].batch), PEAK_CELLS(footprint),
                      TEXT(choices[i].meaning));
    }
}

static void add_estimate(struct report *report, const struct sizing *sizing, struct batch_sizes sizes, int64_t batch,
                         const struct footprint *footprint) {
    static const struct column columns[] = {
        {"largest", .type = COLUMN_COUNT}, {"recommended", .type = COLUMN_COUNT},
        {"safe", .type = COLUMN_COUNT},    {"batch", .type = COLUMN_COUNT},
        PEAK_COLUMNS(NULL, NULL),          {"shortfall_bytes", .type = COLUMN_BYTES},
    };
    table_add_row(report_add_table(report, columns, .key = "estimate", .shape = TABLE_RECORD), NUMBER(sizes.largest),
                  NUMBER(sizes.recommended), NUMBER(sizes.safe), NUMBER(batch), PEAK_CELLS(*footprint),
                  NUMBER(MAX(footprint->needed_bytes - sizing->capacity_bytes, 0)));
}

static void add_parts(struct report *report, const struct sizing *sizing, int64_t batch,
                      const struct footprint *footprint) {
    static const struct column columns[] = {
        {"part", NULL, .type = COLUMN_TEXT},
        {NULL, "Part", .type = COLUMN_TEXT},
        {"most_bytes", "At its most", .type = COLUMN_BYTES},
        {"at_peak_bytes", "At the peak", .type = COLUMN_BYTES},
        {NULL, "", .type = COLUMN_BAR, .expendable = 1},
    };
    static const char *const names[PART_COUNT + 2][2] = {
        [PART_WEIGHTS] = {"weights", "Weights"},
        [PART_GRADIENTS] = {"gradients", "Gradients"},
        [PART_OPTIMIZER] = {"optimizer", "Optimiser state"},
        [PART_ACTIVATIONS] = {"activations", "Activations"},
        [PART_TEMPORARIES] = {"temporaries", "Overhead: temporaries"},
        {"cache", "Overhead: allocator's cache"},
        {"context", "Overhead: CUDA context"},
    };
    struct table *table =
        report_add_table(report, columns, .key = "parts",
                         .title = report_printf(report, "Memory at a batch of %s", units_count(batch).text),
                         .footnote = sizing_assumptions(report, &sizing->setup));
    for (size_t part = 0; part < COUNT_OF(names); part++) {
        int64_t bytes = part < PART_COUNT    ? footprint->at_peak_bytes[part]
                        : part == PART_COUNT ? footprint->reserved_bytes - footprint->allocated_bytes
                                             : CONTEXT_BYTES;
        table_add_row(table, TEXT(names[part][0]), TEXT(names[part][1]),
                      NUMBER(part < PART_COUNT ? footprint->most_bytes[part] : bytes), NUMBER(bytes),
                      REAL(share_of(bytes, footprint->needed_bytes)));
    }
}

struct alternatives {
    const struct sizing *sizing;
    int64_t batch;
    struct table *table;
    const char *first_that_fits;
};

/* Adds a row for the setup, and returns its largest batch. */
static int64_t add_alternative(struct alternatives *alternatives, const char *options, struct model_setup setup) {
    if (model_setup_check(&setup, alternatives->batch, &(struct error){0}) < 0)
        return 0;
    int64_t capacity_bytes = alternatives->sizing->capacity_bytes, largest = largest_batch(&setup, capacity_bytes);
    struct footprint footprint = footprint_of(&setup, alternatives->batch, capacity_bytes);
    table_add_row(alternatives->table, NUMBER(largest), PEAK_CELLS(footprint), TEXT(options));
    if (footprint.needed_bytes <= capacity_bytes && !alternatives->first_that_fits)
        alternatives->first_that_fits = options;
    return largest;
}

/* Gives a copy of a setup with some fields changed: `CHANGED(setup, it.amp = true)`. */
#define CHANGED(original, ...)              \
    ({                                      \
        struct model_setup it = (original); \
        __VA_ARGS__;                        \
        it;                                 \
    })

/* The alternatives that change the results least come first. */
static void add_other_alternatives(struct report *report, struct alternatives *all) {
    struct model_setup now = all->sizing->setup;
    int64_t blocks = model_setup_blocks(&now), rank = now.lora_rank ?: USUAL_LORA_RANK;
    if (!now.inference && now.optimizer->copies_all && !now.lora_rank)
        add_alternative(all, "--optimizer adamw-fused", CHANGED(now, it.optimizer = optimizer_named("adamw-fused")));
    if (!now.inference && !now.checkpointed)
        add_alternative(all, "--checkpointing", CHANGED(now, it.checkpointed = blocks));
    if (!now.inference && now.optimizer->states == 2 && !now.optimizer->state_size && !now.lora_rank)
        add_alternative(all, "--optimizer adamw-8bit", CHANGED(now, it.optimizer = optimizer_named("adamw-8bit")));
    for (int64_t bits = now.weight_bits / 2; bits >= 4; bits /= 2)
        add_alternative(all, report_printf(report, "--weight-bits %ld", bits), CHANGED(now, it.weight_bits = bits));
    if (!model_takes_images(now.config) && now.seq_len > 1)
        add_alternative(all, report_printf(report, "--seq-len %ld", now.seq_len / 2), CHANGED(now, it.seq_len /= 2));
    for (int64_t bits = 16; bits >= 4 && !now.inference && !now.lora_rank; bits /= 4)
        add_alternative(all, report_printf(report, "--lora %ld --weight-bits %ld --checkpointing", rank, bits),
                        CHANGED(now, it.lora_rank = rank, it.weight_bits = bits, it.checkpointed = blocks));
}

static void headline_how_to_fit(struct report *report, const struct alternatives *alternatives, int64_t largest,
                                const struct footprint *footprint) {
    const struct sizing *sizing = alternatives->sizing;
    if (largest && !sizing->setup.inference)
        HEADLINE(report, "Accumulating gradients over smaller batches gives the same step.");
    if (alternatives->first_that_fits)
        HEADLINE(report, "It fits with %s.", alternatives->first_that_fits);
    const int64_t *most = footprint->most_bytes;
    int64_t shared_bytes = most[PART_WEIGHTS] + most[PART_GRADIENTS] + most[PART_OPTIMIZER];
    int64_t room_bytes = sizing->capacity_bytes - CONTEXT_BYTES - most[PART_ACTIVATIONS];
    if (!largest && room_bytes > 0)
        HEADLINE(report, "Sharded by %s, it would take at least %ld such GPUs.",
                 sizing->setup.inference ? "tensor parallelism" : "FSDP or ZeRO-3",
                 MAX(howmany(shared_bytes, room_bytes), 2));
}

static void add_alternatives(struct report *report, const struct sizing *sizing, int64_t largest, int64_t batch,
                             const struct footprint *footprint) {
    static const struct column columns[] = {
        {"largest", "Largest batch", .type = COLUMN_COUNT},
        PEAK_COLUMNS("Allocated", "Needed"),
        {"options", "With", .type = COLUMN_TEXT},
    };
    bool fits = footprint->needed_bytes <= sizing->capacity_bytes, amp = sizing->setup.amp;
    const char *title =
        report_printf(report, "%s, at a batch of %s", fits ? "Other options" : "Ways out", units_count(batch).text);
    struct alternatives alternatives = {
        sizing, batch, .table = report_add_table(report, columns, .key = "alternatives", .title = title)};
    int64_t other = add_alternative(&alternatives, amp ? "no --amp" : "--amp", CHANGED(sizing->setup, it.amp = !amp));
    if (other || largest)
        HEADLINE(report, "%s --amp, the largest batch would be %s.", amp ? "Without" : "With", units_count(other).text);
    add_other_alternatives(report, &alternatives);
    if (!fits)
        headline_how_to_fit(report, &alternatives, largest, footprint);
}

void report_batch_size(struct report *report, const struct sizing *sizing) {
    struct batch_sizes sizes = batch_sizes_for(&sizing->setup, sizing->capacity_bytes);
    int64_t batch = sizing->batch ?: sizes.recommended ?: 1;
    struct footprint footprint = footprint_of(&sizing->setup, batch, sizing->capacity_bytes);
    int64_t shortfall_bytes = footprint.needed_bytes - sizing->capacity_bytes;
    const char *capacity = capacity_in_words(report, sizing);

    if (sizes.largest)
        HEADLINE(report, "In %s, the recommended batch size is %s. The largest is %s%s, and %s is safe.", capacity,
                 units_count(sizes.recommended).text, units_count(sizes.largest).text,
                 sizes.largest == MAX_BATCH ? " or more" : "", sizes.safe ? units_count(sizes.safe).text : "none");
    if (shortfall_bytes > 0)
        HEADLINE(report, "A batch of %s does not fit in %s: it needs %s, which is %s more.", units_count(batch).text,
                 capacity, units_bytes(footprint.needed_bytes).text, units_bytes(shortfall_bytes).text);
    else
        HEADLINE(report, "A batch of %s peaks at %s allocated, and needs %s in all.", units_count(batch).text,
                 units_bytes(footprint.allocated_bytes).text, units_bytes(footprint.needed_bytes).text);

    add_estimate(report, sizing, sizes, batch, &footprint);
    add_sizes(report, sizing, sizes);
    add_parts(report, sizing, batch, &footprint);
    add_alternatives(report, sizing, sizes.largest, batch, &footprint);
    report_model(report, sizing, &footprint);
}
