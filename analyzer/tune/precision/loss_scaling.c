#include "tune/precision/loss_scaling.h"

#include "findings/shared/kernel_set.h"
#include "knowledge/frame_trait.h"

static const double MIN_FP16_SHARE = 0.1;

/* Only the backward pass counts: a frozen encoder in FP16 needs no scaler. */
static bool has_fp16_gradients(const struct window *window) {
    int64_t known_ns = 0, fp16_ns = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op_facts *op = &window->op_facts[i];
        if (!op->kernel || !(op->roles & ROLE_BACKWARD) || op->kernel->precision == PRECISION_UNKNOWN)
            continue;
        accumulate(&known_ns, op_duration_ns(window, i));
        accumulate(&fp16_ns, op->kernel->precision == PRECISION_FP16 ? op_duration_ns(window, i) : 0);
    }
    return (double)fp16_ns > MIN_FP16_SHARE * (double)known_ns;
}

static bool has_scaler(const struct rule_context *context) {
    return array_find(kernel, &context->summary->kernels, kernel->facts->traits & KERNEL_LOSS_SCALER) ||
           trace_has_trait(&context->process->kept.trace, FRAME_OVERFLOW_CHECK);
}

enum loss_scaling loss_scaling_of(const struct rule_context *context) {
    if (!has_fp16_gradients(context->window))
        return SCALING_NOT_NEEDED;
    if (has_scaler(context))
        return SCALING_PRESENT;
    return job_roles(context) & ROLE_OPTIMIZER ? SCALING_MISSING : SCALING_UNKNOWN;
}
