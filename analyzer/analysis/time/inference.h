/* Tells prefill, decode and mixed steps apart, where the steps are those of a model that generates tokens. */
#pragma once

#include "analysis/time/step_log.h"

/* `kinds` holds each step's enum step_kind. Either all of the log's STEP_OTHER steps get a new kind, or none do. */
void inference_classify(const struct step_log *step_log, const struct steps *steps, uint8_t *kinds);
