/* Splits a span of tokens into steps. The tokens between the steps of one pattern are searched for another pattern,
 * which finds an evaluation loop inside a training run. */
#pragma once

#include "analysis/steps/pattern.h"

struct found_steps {
    ARRAY(struct token_span) steps; /* in order */
    size_t block_repeats;
};

/* Appends to the result. `resumes` says that a step ended just before the span, so that it has no start-up. `depth` is
 * 0, except in the search between steps. */
void split_into_steps(struct found_steps *result, struct token_span span, bool resumes, struct family_counts *counts,
                      int depth);
