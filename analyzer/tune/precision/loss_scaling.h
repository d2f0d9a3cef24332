/* Whether a job that computes gradients in FP16 scales its loss, told from the kernels that a scaler launches. */
#pragma once

#include "findings/rule.h"

enum loss_scaling {
    SCALING_NOT_NEEDED, /* no gradients are FP16 */
    SCALING_PRESENT,
    SCALING_MISSING,
    SCALING_UNKNOWN, /* the trace holds no update, which is when a scaler runs */
};

enum loss_scaling loss_scaling_of(const struct rule_context *context);
