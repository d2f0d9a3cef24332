/* Reduces a stack to the one place in it that the user would look at: their own innermost Python line, their own
 * native function, or else the operator or range. Only for finishing, since it makes strings and may symbolize. */
#pragma once

#include "analysis/analysis.h"

/* The stack that says most about an origin. Cheap enough for folding. */
static inline uint32_t site_stack(struct origin origin) {
    return origin.python ?: origin.native ?: origin.scope;
}

/* Belongs to the summary, and equal sites are the same pointer. The empty stack has one too. */
const struct site *site_of(struct analysis_context *context, uint32_t stack);

/* What a site at exactly this location would be labelled. It lasts as long as the context. */
const char *location_label(struct analysis_context *context, const struct location *location);

/* The site of the whole of the function that a location is in. */
const struct site *site_of_function(struct analysis_context *context, const struct location *location);
