#include <ctype.h>

#include "report/sections.h"
#include "tune/precision/precision_choice.h"
#include "tune/tune.h"

struct precision_total {
    enum precision precision;
    int64_t count, total_ns, tensor_work_ns;
};

struct precision_mix {
    struct precision_total totals[PRECISION_COUNT]; /* largest first */
    int64_t total_ns, tensor_work_ns;
    bool is_steady;
};

static const char *upper_case_name(struct report *report, enum precision precision) {
    char *name = arena_strdup(&report->arena, precision_name(precision));
    for (char *at = name; *at; at++)
        *at = (char)toupper(*at);
    return name;
}

static int by_time(const void *left, const void *right) {
    const struct precision_total *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->count, a->count) ?: COMPARE(a->precision, b->precision);
}

/* Warm-up is left out where it can be, since initialising the weights is FP32 work in any job. */
static struct precision_mix mix_of(const struct summary *summary) {
    struct precision_mix mix = {.is_steady = array_find(kernel, &summary->kernels, kernel->steady_ns > 0)};
    array_each(kernel, &summary->kernels) {
        struct precision_total *total = &mix.totals[kernel->facts->precision];
        int64_t ns = mix.is_steady ? kernel->steady_ns : kernel->durations.total;
        bool is_tensor_work = kernel->facts->category == CATEGORY_MATMUL ||
                              kernel->facts->category == CATEGORY_CONVOLUTION ||
                              kernel->facts->category == CATEGORY_ATTENTION;
        if (kernel->facts->category == CATEGORY_COMMUNICATION)
            continue;
        total->precision = kernel->facts->precision;
        total->count += mix.is_steady ? kernel->steady_count : kernel->count;
        accumulate(&total->total_ns, ns);
        accumulate(&total->tensor_work_ns, is_tensor_work ? ns : 0);
        accumulate(&mix.total_ns, ns);
        accumulate(&mix.tensor_work_ns, is_tensor_work ? ns : 0);
    }
    qsort(mix.totals, PRECISION_COUNT, sizeof *mix.totals, by_time);
    return mix;
}

/* Returns the precision with the most time in matmuls, convolutions and attention, or NULL if none is known. */
static const struct precision_total *main_total(const struct precision_mix *mix) {
    return array_max_by(total, array_of(mix->totals),
                        total->precision != PRECISION_UNKNOWN && total->tensor_work_ns > 0, total->tensor_work_ns);
}

static void add_mix(struct report *report, const struct precision_mix *mix) {
    static const struct column columns[] = {
        {"precision", NULL, .type = COLUMN_TEXT},
        {NULL, "Precision", .type = COLUMN_TEXT},
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"share", "Of kernels", .type = COLUMN_SHARE},
        {NULL, "", .type = COLUMN_BAR, .expendable = 2, .sparse = true},
        {"count", "Kernels", .type = COLUMN_COUNT, .expendable = 1},
        {"tensor_work_ns", "Matmul, conv, attention", .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "precisions", .title = "GPU time by precision");
    for (const struct precision_total *total = mix->totals; total < mix->totals + PRECISION_COUNT; total++) {
        double share = share_of(total->total_ns, mix->total_ns);
        if (total->count)
            table_add_row(table, TEXT(precision_name(total->precision)),
                          TEXT(total->precision ? upper_case_name(report, total->precision) : "not named"),
                          NUMBER(mix->total_ns ? total->total_ns : UNKNOWN), REAL(share), REAL(share),
                          NUMBER(total->count), NUMBER(mix->total_ns ? total->tensor_work_ns : UNKNOWN));
    }
    table->footnote = report_printf(report, "These are %s, without communication. Types are told from their names.",
                                    mix->is_steady ? "the kernels of the steady steps" : "all the kernels");
}

static const char *outcome_in_words(struct report *report, const struct precision_option *option,
                                    const struct precision_total *main) {
    if (!option->exists)
        return "not on this GPU";
    if (option->is_worthwhile)
        return worth_in_words(report, &option->finding);
    if (option->is_off_critical_path)
        return "saves little, as the step waits for something else";
    if (option->finding.id && option->finding.involved_ns == UNKNOWN)
        return option->precision == PRECISION_FP16 ? "in use, and needs a scaler" : "as fast as FP16";
    if (main && main->precision == option->precision)
        return "in use";
    if (option->is_ruled_out)
        return "not offered, as the job chose its precision";
    if (option->precision == PRECISION_FP8 && main && main->precision >= PRECISION_TF32)
        return "take BF16 first";
    return option->peak_ratio > 1 ? "nothing to speed up" : "no faster on this GPU";
}

static void add_options(struct report *report, const struct precision_choice *choice,
                        const struct precision_total *main) {
    static const struct column columns[] = {
        {"precision", NULL, .type = COLUMN_TEXT},         {NULL, "Precision", .type = COLUMN_TEXT},
        {"available", NULL, .type = COLUMN_FLAG},         {"peak_ratio", NULL, .type = COLUMN_SHARE},
        {NULL, "Peak over FP32", .type = COLUMN_FIGURE},  {"saving_ns", NULL, .type = COLUMN_DURATION},
        {"saving_low_ns", NULL, .type = COLUMN_DURATION}, {"saving_high_ns", NULL, .type = COLUMN_DURATION},
        {"out_of_ns", NULL, .type = COLUMN_DURATION},     {"code", NULL, .type = COLUMN_CODE},
        {NULL, "For this job", .type = COLUMN_PROSE},
    };
    struct table *table = report_add_table(report, columns, .key = "offers");
    table->title = choice->platform.capability ? "What this GPU offers" : NULL;
    for (const struct precision_option *option = choice->options; option < choice->options + USE_COUNT; option++) {
        const struct finding *finding = &option->finding;
        table_add_row(table, TEXT(precision_name(option->precision)), TEXT(upper_case_name(report, option->precision)),
                      NUMBER(choice->platform.capability ? option->exists : UNKNOWN),
                      REAL(option->exists ? option->peak_ratio : NAN),
                      TEXT(option->exists ? report_printf(report, "%gx", option->peak_ratio) : ""),
                      NUMBER(finding->saving.ns), NUMBER(finding->saving.low_ns), NUMBER(finding->saving.high_ns),
                      NUMBER(finding->out_of_ns), TEXT(finding->code), TEXT(outcome_in_words(report, option, main)));
    }
    table->footnote = choice->declined
                          ? report_printf(report, "Replay predicts no savings, since %s.", choice->declined)
                          : "Savings are predicted by replay, and do not add.";
}

static void add_suggestion(struct report *report, struct table *table, const char *role,
                           const struct precision_option *option) {
    const struct finding *finding = &option->finding;
    table_add_row(table, TEXT(report_printf(report, "%s: %s", role, upper_case_name(report, option->precision))),
                  TEXT(option->is_worthwhile ? worth_in_words(report, finding) : NULL),
                  TEXT(finding->site ? finding->site->brief : NULL), TEXT(finding->evidence), TEXT(finding->advice),
                  TEXT(finding->code), TEXT(finding->numerics));
}

/* FP16 is the fallback for GPUs without BF16, so its code is shown only if a loss scaler is missing. */
static void add_suggestions(struct report *report, const struct precision_choice *choice) {
    static const struct column columns[] = {
        {NULL, "Precision", .type = COLUMN_PROSE}, {NULL, "Worth", .type = COLUMN_PROSE},
        {NULL, "Where", .type = COLUMN_PROSE},     {NULL, "Evidence", .type = COLUMN_PROSE},
        {NULL, "Fix", .type = COLUMN_PROSE},       {NULL, "", .type = COLUMN_CODE},
        {NULL, "Numerics", .type = COLUMN_PROSE},
    };
    struct table *table = report_add_table(report, columns, .title = "What to change", .shape = TABLE_CARDS);
    if (choice->recommended)
        add_suggestion(report, table, "Recommended", choice->recommended);
    else if (choice->deferred)
        add_suggestion(report, table, "Once the step waits for the GPU", choice->deferred);
    for (const struct precision_option *option = choice->options; option < choice->options + USE_COUNT; option++) {
        bool is_shown =
            option->precision == PRECISION_FP16 ? choice->scaling == SCALING_MISSING : option->is_worthwhile;
        if (is_shown && option->finding.id && option != choice->recommended)
            add_suggestion(report, table, "Or", option);
    }
}

static void add_verdict(struct report *report, const struct precision_choice *choice,
                        const struct precision_total *main) {
    static const struct column columns[] = {
        {"current", NULL, .type = COLUMN_TEXT},      {"best", NULL, .type = COLUMN_TEXT},
        {"recommended", NULL, .type = COLUMN_TEXT},  {"saving_ns", NULL, .type = COLUMN_DURATION},
        {"code", NULL, .type = COLUMN_CODE},         {"numerics", NULL, .type = COLUMN_PROSE},
        {"loss_scaling", NULL, .type = COLUMN_TEXT},
    };
    static const char *const scalings[] = {[SCALING_NOT_NEEDED] = "not needed",
                                           [SCALING_PRESENT] = "present",
                                           [SCALING_MISSING] = "missing",
                                           [SCALING_UNKNOWN] = NULL};
    const struct precision_option *chosen = choice->recommended;
    struct table *table = report_add_table(report, columns, .key = "precision", .shape = TABLE_RECORD);
    table_add_row(table, TEXT(main ? precision_name(main->precision) : NULL),
                  TEXT(choice->best ? precision_name(choice->best->precision) : NULL),
                  TEXT(chosen ? precision_name(chosen->precision) : NULL),
                  NUMBER(chosen ? chosen->finding.saving.ns : UNKNOWN), TEXT(chosen ? chosen->finding.code : NULL),
                  TEXT(chosen ? chosen->finding.numerics : NULL), TEXT(scalings[choice->scaling]));
}

static void headline_choice(struct report *report, const struct precision_choice *choice) {
    const struct precision_option *chosen = choice->recommended;
    const char *gpu = choice->platform.device->name ?: "This GPU";
    if (!choice->platform.capability)
        HEADLINE(report, "The trace does not say which GPU it ran on, so there is no telling what that offers.");
    else if (!choice->best)
        HEADLINE(report, "%s has no tensor cores, so no other precision is faster.", gpu);
    else
        HEADLINE(report, "Of TF32, BF16, FP16 and FP8, the fastest that %s offers is %s, at %g times its FP32 peak.",
                 gpu, upper_case_name(report, choice->best->precision), choice->best->peak_ratio);

    const char *worth = chosen ? worth_in_words(report, &chosen->finding) : NULL;
    if (worth && chosen->finding.saving.ns == UNKNOWN)
        HEADLINE(report, "Try %s. Its saving cannot be predicted here, but the work that it speeds up %s.",
                 upper_case_name(report, chosen->precision), worth);
    else if (worth)
        HEADLINE(report, "Use %s: it %s.", upper_case_name(report, chosen->precision), worth);
    else if (chosen)
        HEADLINE(report, chosen->precision == PRECISION_BF16 ? "Use BF16: it is as fast as FP16, and needs no scaler."
                                                             : "Add a loss scaler: this GPU has no BF16.");
    else if (choice->deferred)
        HEADLINE(report,
                 "Faster kernels would not shorten the step yet. `zernel optimize scan` shows what it waits for.");
    else if (choice->options[USE_TF32].is_ruled_out || choice->options[USE_BF16].is_ruled_out)
        HEADLINE(report,
                 "The job chose its own precision, and no change that keeps to that would save enough to measure.");
    else if (choice->best)
        HEADLINE(report, "No change of precision would save enough to measure.");
}

static void report_precision(struct report *report, const struct run_result *run,
                             const struct precision_choice *choice) {
    struct precision_mix mix = mix_of(&run->summary);
    const struct precision_total *main = main_total(&mix);
    report_cautions(report, run);
    if (choice->scaling == SCALING_MISSING)
        CAUTION(report, "FP16 without loss scaling: gradients are computed in FP16, and no kernel unscales them or "
                        "checks them for overflow. Small ones may be rounding to zero.");
    if (main)
        HEADLINE(report, "Matmuls, convolutions and attention take %s of kernel time, and %s of that is %s.",
                 units_share(share_of(mix.tensor_work_ns, mix.total_ns)).text,
                 units_share(share_of(main->tensor_work_ns, mix.tensor_work_ns)).text,
                 upper_case_name(report, main->precision));
    if (choice->scaling == SCALING_PRESENT)
        HEADLINE(report, "Gradients are FP16, with loss scaling.");
    else if (choice->scaling == SCALING_UNKNOWN)
        HEADLINE(report, "Gradients are FP16. The trace holds no optimiser step, so it cannot show loss scaling.");
    headline_choice(report, choice);
    add_verdict(report, choice, main);
    add_mix(report, &mix);
    add_options(report, choice, main);
    add_suggestions(report, choice);
}

int optimize_precision(struct job *job, struct report *report, struct error *err) {
    struct run_result *run = job_analyze(job, NULL, err);
    if (!run)
        return -1;
    if (!run->summary.devices.count || !run->summary.kernels.count)
        return error_set(err, "the job ran no kernels, so it has no precision to judge");
    struct precision_choice choice;
    precision_choose(run, &report->arena, &choice);
    report_precision(report, run, &choice);
    return 0;
}
