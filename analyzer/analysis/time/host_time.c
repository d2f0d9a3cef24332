#include "analysis/time/host_time.h"

static void spend(struct host_time *timeline, int64_t until_ns, enum phase phase) {
    until_ns = MAX(timeline->clock_ns, MIN(until_ns, timeline->step->end_ns));
    timeline->detail.usage.busy_ns[phase] += until_ns - timeline->clock_ns;
    timeline->clock_ns = until_ns;
}

void host_time_close(struct host_time *timeline, const struct steps *steps) {
    const struct step *step = timeline->step;
    if (!step)
        return;
    spend(timeline, step->end_ns, phase_at_work(&timeline->phases, step));
    struct step_summary summary = {step->start_ns, step->end_ns - step->start_ns, UNKNOWN,
                                   .index = (uint32_t)(step - steps->list.items)};
    step_log_add(&timeline->step_log, steps, (struct step_entry){.summary = summary}, &timeline->detail);
    timeline->step = NULL;
}

void host_time_add(struct host_time *timeline, const struct steps *steps, const struct call *call, uint32_t roles) {
    const struct step *step = steps_at(steps, call->start_ns, &timeline->cursor);
    if (!step)
        return;
    if (step != timeline->step) {
        host_time_close(timeline, steps);
        *timeline = (struct host_time){
            .step_log = timeline->step_log, .cursor = timeline->cursor, .step = step, .clock_ns = step->start_ns};
    }
    bool takes_input = phase_takes_input(&timeline->phases, step, roles);
    enum phase before = phase_at_work(&timeline->phases, step),
               phase = phase_follow(&timeline->phases, step, roles, call->thread);
    bool is_exchange = phase == PHASE_SYNC || roles & ROLE_UPLOAD;
    spend(timeline, call->start_ns, takes_input ? PHASE_INPUT : is_exchange ? before : phase);
    spend(timeline, call->end_ns, phase);
    timeline->detail.usage.launches += (roles & (ROLE_KERNEL | ROLE_GRAPH)) != 0;
}
