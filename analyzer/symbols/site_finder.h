/* Reduces a stack of one process to its site: the user's own innermost Python line, their own native function, or else
 * the operator or range. It makes strings and may symbolize, so use it only after the last slice. */
#pragma once

#include "base/idmap.h"
#include "model/trace.h"
#include "symbols/site.h"

/* Set the first two fields, and zero the rest. */
struct site_finder {
    struct trace *trace;
    struct site_table *table;

    struct arena scratch;
    ARRAY(const struct site *) site_of_frame;
    struct idmap owner_of_location, kernel_functions; /* see frames.h */
};

/* The site belongs to the table. The empty stack has one too. */
const struct site *site_of_stack(struct site_finder *finder, uint32_t stack);

/* Returns a number that two Python stacks share if they have the same site. This one is safe at any time. */
uint64_t site_key_of_python_stack(struct trace *trace, uint32_t stack);

/* Returns the site of the whole function that a location is in. */
const struct site *site_of_function(struct site_finder *finder, const struct location *location);

/* Returns the label that a site at exactly this location would have. It lasts as long as the finder. */
const char *location_label(struct site_finder *finder, const struct location *location);

void site_finder_free(struct site_finder *finder);
