#include "analysis/time/host_time.h"

static void spend(struct host_lane *lane, int64_t until_ns, enum phase phase) {
    until_ns = MAX(lane->clock_ns, MIN(until_ns, lane->step->end_ns));
    lane->detail.usage.busy_ns[phase] += until_ns - lane->clock_ns;
    lane->clock_ns = until_ns;
}

void host_lane_close(struct host_lane *lane, const struct steps *steps) {
    const struct step *step = lane->step;
    if (!step)
        return;
    spend(lane, step->end_ns, phase_at_work(&lane->phases, step));
    struct step_summary summary = {step->start_ns, step->end_ns - step->start_ns, UNKNOWN,
                                   .index = (uint32_t)(step - steps->list.items)};
    book_add(&lane->book, steps, (struct step_entry){.summary = summary}, &lane->detail);
    lane->step = NULL;
}

void host_lane_add(struct host_lane *lane, const struct steps *steps, const struct call *call, uint32_t roles) {
    const struct step *step = steps_at(steps, call->start_ns, &lane->cursor);
    if (!step)
        return;
    if (step != lane->step) {
        host_lane_close(lane, steps);
        *lane =
            (struct host_lane){.book = lane->book, .cursor = lane->cursor, .step = step, .clock_ns = step->start_ns};
    }
    bool takes_input = phase_takes_input(&lane->phases, step, roles);
    enum phase before = phase_at_work(&lane->phases, step),
               phase = phase_follow(&lane->phases, step, roles, call->thread);
    bool is_exchange = phase == PHASE_SYNC || roles & ROLE_UPLOAD;
    spend(lane, call->start_ns, takes_input ? PHASE_INPUT : is_exchange ? before : phase);
    spend(lane, call->end_ns, phase);
    lane->detail.usage.launches += (roles & (ROLE_KERNEL | ROLE_GRAPH)) != 0;
}
