#include "tune/precision/precision_choice.h"

#include "findings/rule_evaluation.h"
#include "findings/shared/autocast.h"
#include "findings/shared/kernel_set.h"
#include "knowledge/gpu.h"

enum { FP8_OVER_HALF = 2, MIN_FP8_KERNEL_NS = 100000 };

static const double MIN_KERNEL_SHARE = 0.1; /* of kernel time */

/* FP8 doubles the peak at best. Scaling and casting both inputs costs some of that gain, or at worst more than all of
 * it. */
static const struct scale IN_FP8 = {0.5F, 0.75F, 1.1F};

static bool suits_fp8(const struct window *window, size_t op) {
    const struct kernel_facts *kernel = window->op_facts[op].kernel;
    return kernel && kernel->category == CATEGORY_MATMUL && op_duration_ns(window, op) >= MIN_FP8_KERNEL_NS &&
           (kernel->precision == PRECISION_BF16 || kernel->precision == PRECISION_FP16);
}

static void check_fp8(const struct rule_context *context, struct proposal *out) {
    struct kernel_set products = {0};
    for (size_t i = 0; i < context->window->events.ops.count; i++) {
        if (!suits_fp8(context->window, i))
            continue;
        kernel_set_add(&products, context->window, i);
        edit_work(&out->edits, context->window, i, IN_FP8);
    }
    const char *cost = kernel_set_finish(&products, context, out);
    if (!cost)
        return;

    out->title = "Large matmuls run in 16 bits";
    out->evidence =
        rule_printf(context, "Large matmuls are 16-bit: %s. This GPU's FP8 peak is twice its 16-bit peak.", cost);
    out->cuda.advice = "Scale the matrices into CUDA_R_8F_E4M3, and multiply them with cublasLtMatmul.";
    out->pytorch = (struct fix){
        "Autocast has no FP8. Convert the linear layers with torchao, and compile the model so that the casts fuse.",
        job_trains(context) ? "from torchao.float8 import convert_to_float8_training\n"
                              "model = torch.compile(convert_to_float8_training(model))"
                            : "from torchao.quantization import Float8DynamicActivationFloat8WeightConfig, quantize_\n"
                              "quantize_(model, Float8DynamicActivationFloat8WeightConfig())\n"
                              "model = torch.compile(model)"};
    out->vllm = (struct fix){"Serve the model in FP8.", "vllm serve ... --quantization fp8"};
    out->numerics = "Matmul inputs keep 2 or 3 bits of mantissa. Check the accuracy closely.";
    out->expect = "The large matmuls have the precision fp8.";
}

static void suggest_for_gradients(const struct rule_context *context, bool bf16, struct proposal *out) {
    out->title = "Gradients are computed in FP16";
    out->evidence = bf16 ? "BF16 is as fast as FP16 on this GPU. It has FP32's range, so it needs no scaler."
                         : "Small gradients round to zero in FP16 unless the loss is scaled up first.";
    autocast_suggest(context, bf16, true, out);
    if (!bf16) {
        out->cuda.advice = "Multiply the loss by a scale, divide the gradients by it, and skip a step that overflows.";
        out->pytorch.advice = "Keep the weights in FP32, run the forward pass under autocast, and scale the loss.";
        out->expect = "Each step launches the scaler's kernels.";
    }
}

static void check_bf16_gradients(const struct rule_context *context, struct proposal *out) {
    suggest_for_gradients(context, true, out);
}

static void check_scaler(const struct rule_context *context, struct proposal *out) {
    suggest_for_gradients(context, false, out);
}

/* The rule suggests BF16. FP16 has the same peak FLOP rate, so the saving is the same and only the code differs. */
static void check_fp16(const struct rule_context *context, struct proposal *out) {
    rule_no_mixed_precision.check(context, out);
    if (out->title)
        autocast_suggest(context, false, job_trains(context), out);
}

static const struct rule *rule_for(enum precision_option_kind kind, enum loss_scaling scaling) {
    static const struct rule fp16 = {.id = "no-mixed-precision", .check = check_fp16},
                             fp8 = {.id = "fp8", .check = check_fp8};
    static const struct rule scaler = {.id = "fp16-gradients", .check = check_scaler},
                             bf16 = {.id = "fp16-gradients", .check = check_bf16_gradients};
    switch (kind) {
    case USE_TF32:
        return &rule_fp32_matmul;
    case USE_BF16:
        return scaling == SCALING_NOT_NEEDED ? &rule_no_mixed_precision : &bf16;
    case USE_FP16:
        return scaling == SCALING_MISSING ? &scaler : &fp16;
    default:
        return &fp8;
    }
}

static double share_of_kernels(const struct rule_evaluation *evaluation, const struct finding *finding) {
    const struct window *window = evaluation->context.window;
    return (double)MAX(finding->involved_ns, 0) /
           (double)MAX(rule_per_step(&evaluation->context, window_kernel_ns(window)), 1);
}

static void list_options(const struct rule_evaluation *evaluation, struct precision_choice *choice) {
    const struct platform *platform = &choice->platform;
    struct peak_ratios peaks = platform_peak_ratios(platform);
    struct precision_option *options = choice->options;
    options[USE_TF32] = (struct precision_option){PRECISION_TF32, has_bf16(platform), .peak_ratio = peaks.tf32};
    options[USE_BF16] = (struct precision_option){PRECISION_BF16, has_bf16(platform), .peak_ratio = peaks.half};
    options[USE_FP16] = (struct precision_option){PRECISION_FP16, peaks.half > 1, .peak_ratio = peaks.half};
    options[USE_FP8] = (struct precision_option){PRECISION_FP8, platform->capability >= FIRST_WITH_FP8,
                                                 .peak_ratio = FP8_OVER_HALF * peaks.half};
    struct precision_choices chosen = evaluation->context.choices;
    options[USE_TF32].is_ruled_out = chosen.wants_fp32;
    options[USE_BF16].is_ruled_out = options[USE_FP16].is_ruled_out = chosen.turns_tf32_off;
    for (enum precision_option_kind kind = 0; kind < USE_COUNT; kind++) {
        struct precision_option *option = &options[kind];
        option->finding = (struct finding){.saving = {UNKNOWN, UNKNOWN, UNKNOWN}, .out_of_ns = UNKNOWN};
        if (!option->exists)
            continue;
        option->finding = rule_evaluation_try(evaluation, rule_for(kind, choice->scaling));
        const struct finding *finding = &option->finding;
        int64_t worth_ns = finding->saving.ns != UNKNOWN ? finding->saving.ns : finding->involved_ns;
        option->is_worthwhile = finding_is_significant(evaluation, finding, worth_ns);
        option->is_off_critical_path =
            !option->is_worthwhile && share_of_kernels(evaluation, finding) > MIN_KERNEL_SHARE;
        if (option->is_off_critical_path && (!choice->deferred || option->peak_ratio > choice->deferred->peak_ratio))
            choice->deferred = option;
        if (!choice->best || option->peak_ratio > choice->best->peak_ratio)
            choice->best = option;
    }
}

/* Without a predicted saving, this estimates one from the time involved and the ratio of the peaks. */
static double expected_saving_ns(const struct precision_option *option) {
    const struct finding *finding = &option->finding;
    return finding->saving.ns != UNKNOWN ? (double)finding->saving.ns
                                         : (double)finding->involved_ns * (1 - 1 / option->peak_ratio);
}

/* Correct gradients matter more than speed. A tie goes to the earlier option, and so to BF16 over FP16. */
static const struct precision_option *recommend(const struct precision_choice *choice) {
    const struct precision_option *options = choice->options, *chosen = NULL;
    for (const struct precision_option *option = options; option < options + USE_COUNT; option++)
        if (option->is_worthwhile && (!chosen || expected_saving_ns(option) > expected_saving_ns(chosen)))
            chosen = option;
    if (choice->scaling != SCALING_NOT_NEEDED && options[USE_BF16].exists)
        return &options[USE_BF16];
    return choice->scaling == SCALING_MISSING && options[USE_FP16].exists ? &options[USE_FP16] : chosen;
}

void precision_choose(const struct run_result *run, struct arena *arena, struct precision_choice *choice) {
    const struct process_summary *process = run->diagnosis.replay.step.process;
    struct rule_evaluation evaluation = {0};
    rule_evaluation_begin(&evaluation, run_rule_context(run, arena), process);
    *choice = (struct precision_choice){
        .platform = evaluation.context.platform,
        .declined = evaluation.declined,
        .scaling = loss_scaling_of(&evaluation.context),
    };
    list_options(&evaluation, choice);
    choice->recommended = recommend(choice);
    rule_evaluation_free(&evaluation);
}
