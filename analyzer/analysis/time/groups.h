/* Turns a lane's book into its summary: the steps, their statistics by kind, and what set the slowest apart. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/time/step_log.h"

/* `book` is the host's own for a lane with no device. `kinds` holds each step's enum step_kind. */
void groups_summarize(struct lane_summary *lane, struct subject *subject, const struct book *book,
                      const struct book *host, const uint8_t *kinds);
