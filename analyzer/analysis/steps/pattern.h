/* Finds a token that occurs once a step, the anchor. The tokens from one anchor to the next are a cycle. Cycles are
 * compared as multisets, since threads interleave differently each time. The cost is linear in the span. */
#pragma once

#include "analysis/steps/tokens.h"

struct pattern {
    ARRAY(uint32_t) anchors; /* one in each step; none if there are no steps */
    size_t typical;          /* the index of the anchor that begins a typical cycle */
    uint32_t end_role;       /* ROLE_OPTIMIZER or ROLE_SAMPLER if the anchors start a run of those, else 0 */
    size_t block_repeats;    /* with no steps: how often something like a layer repeats, or 0 */
};

/* Counts of tokens by family, for comparing cycles. All are zero between uses, so the searches share one table. */
struct family_counts {
    int32_t wanted[SYMBOL_LIMIT], used[SYMBOL_LIMIT];
};

/* The caller frees the anchors. */
struct pattern pattern_find(struct token_span span, struct family_counts *counts);
