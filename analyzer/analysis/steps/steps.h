/* Finds the steps of one process, in the first pass. It reads only calls and ranges, so it works on a trace with no
 * device times. */
#pragma once

#include "analysis/steps/roles.h"
#include "model/slice.h"
#include "model/steps.h"

/* As a decode step does that keeps its tokens on the device, or uploads the ones that it has just read. */
static inline bool step_is_autoregressive(const struct step *step) {
    return step->roles & ROLE_SAMPLER && !(step->roles & ROLE_NEW_INPUT);
}

/* The first pass. Feed the sink every slice, of which it reads the calls and ranges, and then finish. Its memory is
 * bounded, and its result does not depend on the cuts. */
struct step_finder;

struct step_finder *step_finder_begin(struct trace *trace, const struct step_options *options);
struct slice_sink step_finder_sink(struct step_finder *finder);

/* Frees the finder. The caller frees the steps. */
struct steps step_finder_finish(struct step_finder *finder);

/* A part of finishing. It marks each step's kind, warm-up and waits for requests, and closes the gaps between steps. */
void steps_classify(struct steps *steps);
