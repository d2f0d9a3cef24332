/* Tensor cores convolve with the channels last, so cuDNN converts other tensors on the way in and out. */
#include "findings/shared/kernel_set.h"
#include "knowledge/frame_trait.h"

/* Some layers, such as a first one with three channels, may still need a conversion. */
static const struct scale CHANNELS_LAST = {0, 0.1F, 0.5F};

static bool convolves_on_tensor_cores(const struct kernel_facts *kernel) {
    return kernel->category == CATEGORY_CONVOLUTION && kernel->precision != PRECISION_FP32 &&
           kernel->precision != PRECISION_FP64;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct kernel_set conversions = {0};
    bool on_tensor_cores = false, is_3d = false;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op_facts *op = &window->op_facts[i];
        on_tensor_cores |= op->kernel && convolves_on_tensor_cores(op->kernel);
        if (!op->kernel || op->kernel->category != CATEGORY_LAYOUT || !(op->kernel->traits & KERNEL_MOVES_CHANNELS))
            continue;
        is_3d = is_3d || op->kernel->traits & KERNEL_3D ||
                origin_has_trait(window->trace, window->events.ops.items[i].call.origin, FRAME_CONV3D);
        kernel_set_add(&conversions, window, i);
        edit_scale(&out->edits, EDIT_SCALE_OP, i, CHANNELS_LAST);
        /* The host's time before the launch is the convolution's, and stays. */
        if (op->call != NO_INDEX && window->call_facts[op->call].op_count == 1)
            edit_scale(&out->edits, EDIT_SCALE_CALL, op->call, CHANNELS_LAST);
    }
    const char *cost = kernel_set_finish(&conversions, context, out);
    if (!cost || !on_tensor_cores)
        return;

    const char *format = is_3d ? "channels_last_3d" : "channels_last";
    out->title = "Convolutions convert their tensors' layout";
    out->evidence = rule_printf(context, "cuDNN moves the channels to the last dimension and back: %s.", cost);
    out->cuda.advice = "Keep tensors and filters as CUDNN_TENSOR_NHWC throughout.";
    out->pytorch =
        (struct fix){"Keep the model and its inputs with the channels last. A fused optimizer cannot resume from "
                     "state that was saved in the other layout.",
                     rule_printf(context,
                                 "model = model.to(memory_format=torch.%s)\n"
                                 "inputs = inputs.to(memory_format=torch.%s)",
                                 format, format)};
    out->numerics = "Only rounding changes. A view() of an activation may need to become reshape().";
    out->expect = "Few kernels of the category layout are left.";
}

const struct rule rule_layout_conversion = {.id = "layout-conversion", .check = check};
