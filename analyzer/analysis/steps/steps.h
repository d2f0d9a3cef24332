/* Finds the steps of one process, in the first pass. It reads only calls and ranges, so it works on a trace with no
 * device times. */
#pragma once

#include "analysis/steps/roles.h"
#include "model/slice.h"
#include "model/steps.h"

/* Whether a step's input is the last step's output, as when decoding keeps its tokens or uploads them back. */
static inline bool step_is_autoregressive(const struct step *step) {
    return step->roles & ROLE_SAMPLER && !(step->roles & ROLE_NEW_INPUT);
}

/* Give the sink every slice, and then finish. The finder's memory is bounded, and its result does not depend on where
 * the slices are cut. */
struct step_finder;

struct step_finder *step_finder_begin(struct trace *trace, const struct step_options *options);
struct slice_sink step_finder_sink(struct step_finder *finder);

/* Frees the finder. The caller frees the steps. */
struct steps step_finder_finish(struct step_finder *finder);

/* A part of finishing. It marks each step's kind, warm-up and waits for requests, and closes the gaps between steps. */
void steps_classify(struct steps *steps);
