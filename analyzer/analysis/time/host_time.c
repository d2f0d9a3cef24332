#include "analysis/time/host_time.h"

static void assign_time(struct host_time *time, int64_t until_ns, enum phase phase) {
    until_ns = MAX(time->clock_ns, MIN(until_ns, time->step->end_ns));
    time->detail.breakdown.busy_ns[phase] += until_ns - time->clock_ns;
    time->clock_ns = until_ns;
}

void host_time_close(struct host_time *time, const struct steps *steps) {
    const struct step *step = time->step;
    if (!step)
        return;
    assign_time(time, step->end_ns, phase_between_calls(&time->phases, step));
    struct step_summary summary = {step->start_ns, step->end_ns - step->start_ns, UNKNOWN,
                                   .index = (uint32_t)(step - steps->list.items)};
    step_log_add(&time->step_log, steps, (struct step_entry){.summary = summary}, &time->detail);
    time->step = NULL;
}

void host_time_add(struct host_time *time, const struct steps *steps, const struct call *call, uint32_t roles) {
    const struct step *step = steps_at(steps, call->start_ns, &time->cursor);
    if (!step)
        return;
    if (step != time->step) {
        host_time_close(time, steps);
        *time = (struct host_time){
            .step_log = time->step_log, .cursor = time->cursor, .step = step, .clock_ns = step->start_ns};
    }
    bool uploads_batch = phase_is_batch_upload(&time->phases, step, roles);
    enum phase before = phase_between_calls(&time->phases, step),
               phase = phase_track(&time->phases, step, roles, call->thread);
    bool waits_or_uploads = phase == PHASE_SYNC || roles & ROLE_UPLOAD;
    assign_time(time, call->start_ns, uploads_batch ? PHASE_INPUT : waits_or_uploads ? before : phase);
    assign_time(time, call->end_ns, phase);
    time->detail.breakdown.launches += (roles & (ROLE_KERNEL | ROLE_GRAPH)) != 0;
}
