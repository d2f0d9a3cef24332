/* Turns a timeline's book into its summary: the steps, their statistics by kind, and what set the slowest apart. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/time/step_log.h"

/* `book` is the host's own for a timeline with no device. `kinds` holds each step's enum step_kind. */
void groups_summarize(struct device_timeline *timeline, struct analysis_context *context,
                      const struct step_log *step_log, const struct step_log *host, const uint8_t *kinds);
