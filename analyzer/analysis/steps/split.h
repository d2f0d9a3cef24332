/* Cuts a span of tokens into steps. What lies between the steps of one pattern is searched for another, which is
 * how an evaluation loop inside a training run is found. */
#pragma once

#include "analysis/steps/pattern.h"

struct found_steps {
    ARRAY(struct token_span) steps; /* in order */
    size_t block_repeats;
};

/* Appends to the cutting. `resumes` says that a step ended just before the span, so that it has no start-up. */
void split_into_steps(struct found_steps *result, struct token_span span, bool resumes, struct family_counts *counts);
