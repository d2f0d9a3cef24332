/* The ranks of a collective finish it together, so the times that they give for its end differ as their clocks do. */
#pragma once

#include "analysis/ranks/matching.h"

/* For matching_make, before the matches are sorted. Sets the clocks of members and processes. Where matches had only
 * their order to go by, and no difference of clocks makes them overlap, it takes their times away. */
void clocks_estimate(struct matching *matching, struct summary *summary);
