/* The advice for moving a job to 16 bits. */
#pragma once

#include "findings/rule.h"

static inline bool has_bf16(const struct platform *platform) {
    return platform->capability >= FIRST_WITH_BF16;
}

/* Gives the proposal its fixes, numerics and expectation, for BF16 or else FP16. Training in FP16 gets a scaler. */
void autocast_suggest(const struct rule_context *context, bool bf16, bool trains, struct proposal *out);
