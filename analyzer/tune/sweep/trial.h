/* Evaluates one run of a sweep from its trace and from how it ended. */
#pragma once

#include "job/launch.h"
#include "tune/sweep/sweep.h"

/* Returns the trial for a run that could not be started or read. */
struct trial trial_failed(struct sweep *sweep, const char *why);

/* The batch is left for the caller to fill in. */
struct trial trial_evaluate(struct sweep *sweep, const struct launch_options *launch, struct launch_result *result);

/* Returns the GPU with the least free memory at its peak. Every field is UNKNOWN if nothing was allocated. */
struct gpu_memory fullest_gpu(const struct summary *summary);
