#include "analysis/time/phases.h"

static enum phase first_work(const struct step *step) {
    bool is_forward = step->kind == STEP_TRAIN
                          ? step->roles & ROLE_BACKWARD
                          : step->kind == STEP_EVAL || step->roles & (ROLE_SAMPLER | ROLE_GENERATION);
    return is_forward ? PHASE_FORWARD : PHASE_COMPUTE;
}

static enum phase work_of(const struct phase_tracker *tracker, const struct step *step, uint32_t roles,
                          uint32_t thread) {
    if (roles & (ROLE_BACKWARD | ROLE_OPTIMIZER) && step->kind == STEP_TRAIN)
        return roles & ROLE_BACKWARD ? PHASE_BACKWARD : PHASE_OPTIMIZER;
    if (roles & ROLE_SAMPLER && step->kind == STEP_OTHER)
        return PHASE_TOKEN_SAMPLING;
    if (tracker->work == PHASE_BACKWARD && thread == tracker->backward_thread)
        return PHASE_BACKWARD;
    if (roles & ROLE_MODEL || tracker->work == PHASE_INPUT)
        return first_work(step);
    /* Clipping, unscaling and the plainest optimizers launch ordinary kernels. */
    return tracker->work == PHASE_BACKWARD ? PHASE_OPTIMIZER : tracker->work;
}

bool phase_is_batch_upload(const struct phase_tracker *tracker, const struct step *step, uint32_t roles) {
    if (!(roles & ROLE_UPLOAD) || roles & (ROLE_BACKWARD | ROLE_OPTIMIZER) || step->roles & ROLE_GENERATION ||
        !(step->roles & ROLE_DATA) || step_is_autoregressive(step))
        return false;
    return roles & ROLE_BATCH || !tracker->reached_model;
}

enum phase phase_track(struct phase_tracker *tracker, const struct step *step, uint32_t roles, uint32_t thread) {
    if (roles & ROLE_COMMUNICATION)
        return tracker->last = PHASE_COMMUNICATION;
    if (roles & ROLE_UPLOAD) {
        /* An upload after the forward pass begins the next micro-batch. */
        if (tracker->work > PHASE_FORWARD && !(roles & (ROLE_BACKWARD | ROLE_OPTIMIZER)))
            tracker->work = PHASE_INPUT;
        return tracker->last = PHASE_UPLOAD;
    }
    if (roles & (ROLE_SYNC | ROLE_DOWNLOAD))
        return tracker->last = roles & ROLE_SYNC && tracker->last == PHASE_UPLOAD ? PHASE_UPLOAD : PHASE_SYNC;

    tracker->work = work_of(tracker, step, roles, thread);
    tracker->backward_thread = roles & ROLE_BACKWARD ? thread : tracker->backward_thread;
    tracker->reached_model = tracker->work <= PHASE_FORWARD && (tracker->reached_model || roles & ROLE_MODEL);
    return tracker->last = tracker->work;
}

enum phase phase_between_calls(const struct phase_tracker *tracker, const struct step *step) {
    return tracker->work == PHASE_INPUT ? first_work(step) : tracker->work;
}
