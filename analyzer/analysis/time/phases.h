/* Which phase of its step a launch belongs to. Most kernels do not say, and go with those before them, so each timeline
 * keeps its own tracker, and zeroes it at the start of each step. */
#pragma once

#include "analysis/steps/roles.h"
#include "analysis/time/timing_summary.h"

struct phase_tracker {
    enum phase work;          /* of the last kernel that computed; PHASE_INPUT before the first */
    enum phase last;          /* of the last launch of any kind */
    uint32_t backward_thread; /* while `work` is PHASE_BACKWARD */
    bool reached_model;       /* the forward pass has got to the model */
};

enum phase phase_track(struct phase_tracker *tracker, const struct step *step, uint32_t roles, uint32_t thread);

/* Whether this is the upload of a batch, rather than of a constant inside the model. Call it before phase_track. */
bool phase_is_batch_upload(const struct phase_tracker *tracker, const struct step *step, uint32_t roles);

/* The phase that the host is in between calls. */
enum phase phase_between_calls(const struct phase_tracker *tracker, const struct step *step);
