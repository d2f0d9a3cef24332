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

/* Assigns the part of the time before a call that samples found at a line. Returns whether that is most of it. */
static bool assign_sampled_time(struct host_time *time, struct activity_finder *finder, const struct call *call,
                                bool uploads_batch) {
    struct interval gap = {time->clock_ns, call->start_ns};
    if (gap.end_ns - gap.start_ns < MIN_SAMPLED_GAP_NS)
        return false;
    const activity_time_list *found =
        activity_finder_divide(finder, call->thread, site_stack(call->origin), GAP_BETWEEN_CALLS, gap);
    array_each(share, found) {
        const struct activity_key *key = &finder->context->activities.keys.items[share->activity];
        bool is_input = activity_cause(key->work, key->own.state, key->other.state, uploads_batch) == IDLE_INPUT;
        if (activity_has_python_stack(finder->context, share->activity))
            assign_time(time, time->clock_ns + share->ns, is_input ? PHASE_INPUT : PHASE_HOST);
    }
    return activity_times_have_lines(finder, found);
}

void host_time_add(struct host_time *time, const struct steps *steps, struct activity_finder *finder,
                   const struct call *call, uint32_t roles) {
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
    bool is_sampled = assign_sampled_time(time, finder, call, uploads_batch);
    assign_time(time, call->start_ns, uploads_batch && !is_sampled ? PHASE_INPUT : waits_or_uploads ? before : phase);
    assign_time(time, call->end_ns, phase);
    time->detail.breakdown.launches += (roles & (ROLE_KERNEL | ROLE_GRAPH)) != 0;
}
