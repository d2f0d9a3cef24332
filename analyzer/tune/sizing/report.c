#include "tune/sizing/report.h"

#include "report/sections.h"

const char *capacity_in_words(struct report *report, const struct sizing *sizing) {
    struct figure capacity = units_bytes(sizing->capacity_bytes);
    return sizing->gpu ? report_printf(report, "the %s free on %s", capacity.text, sizing->gpu)
                       : report_printf(report, "%s", capacity.text);
}

static const char *head_in_words(struct report *report, const struct model_config *config) {
    return config->labels                  ? report_printf(report, "%s classes", units_count(config->labels).text)
           : config->kind == MODEL_ENCODER ? "masked-token head"
                                           : "next-token head";
}

static const char *model_setup_in_words(struct report *report, const struct model_setup *setup) {
    const struct model_config *config = setup->config;
    return report_printf(
        report, "%s, %ld-bit weights%s%s%s, %s",
        model_takes_images(config) ? report_printf(report, "%ld x %ld pixels", config->image_size, config->image_size)
                                   : report_printf(report, "%s tokens", units_count(setup->seq_len).text),
        setup->weight_bits, setup->amp ? ", autocast" : "", setup->checkpointed ? ", checkpointing" : "",
        setup->lora_rank ? report_printf(report, ", LoRA of rank %ld", setup->lora_rank) : "",
        setup->inference ? "inference" : setup->optimizer->name);
}

void report_model(struct report *report, const struct sizing *sizing, const struct footprint *footprint) {
    static const struct column columns[] = {
        {"name", .type = COLUMN_TEXT},        {"family", .type = COLUMN_TEXT},
        {"parameters", .type = COLUMN_COUNT}, {"trained_parameters", .type = COLUMN_COUNT},
        {"blocks", .type = COLUMN_COUNT},     {"hidden", .type = COLUMN_COUNT},
        {"seq_len", .type = COLUMN_COUNT},    {"weight_bits", .type = COLUMN_COUNT},
        {"amp", .type = COLUMN_FLAG},         {"optimizer", .type = COLUMN_TEXT},
        {"gpu", .type = COLUMN_TEXT},         {"capacity_bytes", .type = COLUMN_BYTES},
    };
    const struct model_config *config = &sizing->config;
    const struct model_setup *setup = &sizing->setup;
    const char *name = report_printf(report, "%s", config->name);
    int64_t parameters = model_count(config).total;
    table_add_row(report_add_table(report, columns, .key = "model", .shape = TABLE_RECORD), TEXT(name),
                  TEXT(config->family), NUMBER(parameters), NUMBER(footprint->trained_parameters),
                  NUMBER(model_setup_blocks(setup)), NUMBER(config->hidden),
                  NUMBER(model_takes_images(config) ? UNKNOWN : setup->seq_len), NUMBER(setup->weight_bits),
                  NUMBER(setup->amp), TEXT(setup->inference ? NULL : setup->optimizer->name), TEXT(sizing->gpu),
                  NUMBER(sizing->capacity_bytes));

    HEADLINE(report, "Estimated for %s (%s parameters, %ld %s blocks, %s): %s.", name, units_count(parameters).text,
             model_setup_blocks(setup), config->family, head_in_words(report, config),
             model_setup_in_words(report, setup));
    if (config->approximate)
        CAUTION(report, "This architecture is not modelled exactly: it is sized as a %s of the same dimensions.",
                config->family);
    if (sizing->others_bytes > sizing->capacity_bytes / 20)
        CAUTION(report, "%s of %s is in use, and is left out. --gpu-memory sizes for an empty one.",
                units_bytes(sizing->others_bytes).text, sizing->gpu);
}

const char *sizing_assumptions(struct report *report, const struct model_setup *setup) {
    return report_printf(
        report,
        "Allocated is torch.cuda.max_memory_allocated(). Needed is what PyTorch reserves, and %s for the CUDA "
        "context. Assumed: transformers' eager-mode model with SDPA on one GPU, and %s.",
        units_bytes(CONTEXT_BYTES).text,
        setup->inference ? "a forward pass that returns all logits and its key-value cache"
                         : "a loop that keeps only the loss, and calls zero_grad after each step");
}
