/* FP32 matrix products run on the ordinary units, on a GPU whose tensor cores could take them as TF32. */
#include "findings/shared/kernel_set.h"

/* Matrix-vector products are bound by memory, and have other names. */
static bool avoids_tensor_cores(const struct kernel_facts *kernel) {
    return kernel && kernel->category == CATEGORY_MATMUL && kernel->precision == PRECISION_FP32 &&
           kernel->traits & KERNEL_NO_TENSOR_CORES;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    double ratio = platform_peak_ratios(&context->platform).tf32;
    const char *override = job_variable(context, "NVIDIA_TF32_OVERRIDE");
    if (ratio <= 1 || context->choices.wants_fp32 || (override && strcmp(override, "0") == 0))
        return;

    struct kernel_set products = {0};
    for (size_t i = 0; i < window->events.ops.count; i++) {
        if (!avoids_tensor_cores(window->op_facts[i].kernel))
            continue;
        kernel_set_add(&products, window, i);
        edit_work(&out->edits, window, i, scale_for_peak(ratio));
    }
    const char *cost = kernel_set_finish(&products, context, out);
    if (!cost)
        return;

    out->title = "FP32 matmuls do not use the tensor cores";
    out->evidence = rule_printf(context, "%s; the longest is %s. This GPU's TF32 peak is %g times its FP32 peak.", cost,
                                products.longest->short_name, ratio);
    out->cuda = (struct fix){"Let cuBLAS use TF32.", "cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);"};
    out->pytorch = (struct fix){
        "Allow TF32, once, before the model runs, unless the script turns it off on purpose. It also "
        "reaches code under autocast(enabled=False).",
        pytorch_before(context, PYTORCH_WITH_MATMUL_PRECISION) ? "torch.backends.cuda.matmul.allow_tf32 = True"
                                                               : "torch.set_float32_matmul_precision(\"high\")"};
    out->trainer = (struct fix){"Allow TF32.", "TrainingArguments(..., tf32=True)"};
    out->numerics = "Matmul inputs are rounded to 10 bits of mantissa; sums and outputs stay FP32.";
    out->expect = "The matmul kernels' precision is tf32.";
}

const struct rule rule_fp32_matmul = {.id = "fp32-matmul", .check = check};
