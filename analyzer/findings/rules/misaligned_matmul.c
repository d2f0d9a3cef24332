/* Tensor cores load rows 16 bytes at a time. For a size that does not allow it, cuBLAS picks a slow kernel, whose name
 * says how many elements it loads at once. */
#include "findings/shared/kernel_set.h"

enum { MIN_KERNEL_NS = 20000 }; /* padding gains nothing on a shorter one */

/* The ranges are wide since the shapes are unknown. TF32 gains less, as one element is already a quarter of a load. */
static const struct scale PADDED_16_BITS = {0.2F, 0.4F, 0.8F}, PADDED_TF32 = {0.4F, 0.65F, 0.9F};

static bool is_misaligned(const struct kernel_facts *kernel) {
    return kernel && kernel->category == CATEGORY_MATMUL && kernel->traits & KERNEL_MISALIGNED &&
           (kernel->precision == PRECISION_BF16 || kernel->precision == PRECISION_FP16 ||
            kernel->precision == PRECISION_TF32);
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct kernel_set products = {0};
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct kernel_facts *kernel = window->op_facts[i].kernel;
        if (op_duration_ns(window, i) < MIN_KERNEL_NS || !is_misaligned(kernel))
            continue;
        kernel_set_add(&products, window, i);
        edit_work(&out->edits, window, i, kernel->precision == PRECISION_TF32 ? PADDED_TF32 : PADDED_16_BITS);
    }
    const char *cost = kernel_set_finish(&products, context, out);
    if (!cost)
        return;

    out->title = "Matmul sizes are not aligned for the tensor cores";
    out->evidence = rule_printf(context, "%s, and load one or two elements at a time; the longest is %s.", cost,
                                products.longest->short_name);
    out->cuda.advice =
        "Pad m, n, k and the leading dimensions with zeros to a multiple of 64, or at least of 8, and keep each "
        "matrix on a 16-byte boundary.";
    out->pytorch = (struct fix){"Pad the odd size, most often the vocabulary, to a multiple of 64, and cut the padding "
                                "off the result. Enlarging the layer itself would add classes to the softmax.",
                                "size, pad = len(weight), -len(weight) % 64\n"
                                "padded_bias = None if bias is None else F.pad(bias, (0, pad))\n"
                                "logits = F.linear(hidden, F.pad(weight, (0, 0, 0, pad)), padded_bias)[..., :size]"};
    out->numerics = "Only rounding changes, as the padding is zeros.";
    out->expect = "No long kernel has align1 or align2 in its name.";
}

const struct rule rule_misaligned_matmul = {.id = "misaligned-matmul", .check = check};
