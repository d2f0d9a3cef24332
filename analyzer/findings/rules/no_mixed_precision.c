/* Matmuls, convolutions and attention take 32-bit inputs, on a GPU that is faster with 16. */
#include "findings/shared/autocast.h"
#include "findings/shared/kernel_set.h"
#include "knowledge/gpu.h"

static const double MIN_32_BIT_SHARE = 0.8; /* with less, the job has chosen which layers stay FP32 */

/* Kernels bound by memory move half the bytes at best, and pay for the new casts. */
static const struct scale MEMORY_BOUND = {0.5F, 0.75F, 1.2F};
static const struct scale WITH_CASTS = {1.5F, 2, 3}; /* of the host's time for each model kernel */

static bool is_32_bit(const struct kernel_facts *kernel) {
    return kernel->precision == PRECISION_FP32 || kernel->precision == PRECISION_TF32;
}

static bool is_model_kernel(const struct op_facts *op) {
    return op->kernel && op->roles & ROLE_MODEL && op->kernel->precision != PRECISION_UNKNOWN;
}

/* Weights and their updates stay FP32. */
static bool moves_activations(const struct op_facts *op) {
    enum kernel_category category = op->kernel->category;
    return !(op->roles & ROLE_OPTIMIZER) && (category == CATEGORY_ELEMENTWISE || category == CATEGORY_NORM ||
                                             category == CATEGORY_POOLING || category == CATEGORY_LAYOUT);
}

static struct scale model_kernel_scale(const struct kernel_facts *kernel, struct peak_ratios peaks) {
    if (kernel->traits & KERNEL_MEMORY_BOUND_MATMUL)
        return MEMORY_BOUND;
    return scale_for_peak(kernel->precision == PRECISION_TF32 ? peaks.half / peaks.tf32 : peaks.half);
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct peak_ratios peaks = platform_peak_ratios(&context->platform);
    if (peaks.half <= 1 || context->choices.turns_tf32_off)
        return;

    struct kernel_set in_32_bits = {0};
    int64_t model_ns = 0, tf32_ns = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op_facts *op = &window->op_facts[i];
        accumulate(&model_ns, is_model_kernel(op) && op->counted ? op_duration_ns(window, i) : 0);
        if (!op->kernel || !is_32_bit(op->kernel))
            continue;
        if (is_model_kernel(op)) {
            kernel_set_add(&in_32_bits, window, i);
            accumulate(&tf32_ns,
                       op->counted && op->kernel->precision == PRECISION_TF32 ? op_duration_ns(window, i) : 0);
            edit_work(&out->edits, window, i, model_kernel_scale(op->kernel, peaks));
            edit_dispatch(&out->edits, context, i, WITH_CASTS);
        } else if (moves_activations(op)) {
            edit_work(&out->edits, window, i, MEMORY_BOUND);
        }
    }
    const char *cost = kernel_set_finish(&in_32_bits, context, out);
    if (!cost || (double)in_32_bits.total_ns < MIN_32_BIT_SHARE * (double)model_ns)
        return;

    bool is_tf32 = tf32_ns > in_32_bits.total_ns / 2;
    out->title = "The model runs in 32 bits";
    out->evidence = rule_printf(context,
                                "Of the time in matmuls, convolutions and attention, %s is FP32 or TF32: %s. "
                                "This GPU's 16-bit peak is %.3g times its %s peak.",
                                units_share((double)in_32_bits.total_ns / (double)model_ns).text, cost,
                                is_tf32 ? peaks.half / peaks.tf32 : peaks.half, is_tf32 ? "TF32" : "FP32");
    autocast_suggest(context, has_bf16(&context->platform), job_trains(context), out);
}

const struct rule rule_no_mixed_precision = {.id = "no-mixed-precision", .check = check};
