/* Turns a step log into a timeline's steps, their statistics by kind, and the causes of the slowest. */
#pragma once

#include "analysis/time/device_time.h"

/* `device` is NULL for a timeline that has only the host. `kinds` holds each step's enum step_kind. */
void groups_summarize(struct device_timeline *timeline, struct analysis_context *context,
                      const struct device_time *device, const struct step_log *host, const uint8_t *kinds);
