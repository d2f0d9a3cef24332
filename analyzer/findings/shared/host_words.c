/* Says what a sampled thread was doing, and how to be rid of that. */
#include "findings/shared/host_lines.h"

static const double MIN_SECOND_STATE_SHARE = 0.2;

static const char *status_in_words(const struct rule_context *context, const struct thread_status *status,
                                   const char *state) {
    return rule_printf(context, "%s%s is%s%s%s%s", status->is_worker ? "a " : "thread ", status->name,
                       *state ? " " : "", state, status->site ? " at " : "", status->site ? status->site->brief : "");
}

static const char *known_state(enum thread_state state) {
    return state == STATE_UNKNOWN ? "" : thread_state_in_words(state);
}

static const char *in_words(const struct rule_context *context, enum time_category cause,
                            const struct activity *activity, const char *state) {
    const struct thread_status *culprit = activity_culprit(activity, cause), *other = &activity->other;
    const char *text = status_in_words(context, culprit, state), *work = host_work_in_words(activity->work);
    if (work && cause == IDLE_HOST)
        text = rule_printf(context, "%s (%s)", text, work);
    if (other->name && other != culprit)
        text = rule_printf(context, "%s, while %s", text, status_in_words(context, other, known_state(other->state)));
    return text;
}

const char *activity_in_words(const struct rule_context *context, enum time_category cause,
                              const struct activity *activity) {
    return in_words(context, cause, activity, known_state(activity_culprit(activity, cause)->state));
}

const char *activity_advice(const struct rule_context *context, const struct activity *activity) {
    const struct thread_status *other = &activity->other;
    if (other->site)
        return rule_printf(context, "Make the work that it waits for, at %s, cheaper or rarer. Or %s.",
                           other->site->brief,
                           activity->own.state == STATE_WAITS_FOR_LOCK && activity->work != WORK_AWAITING &&
                                   activity->work != WORK_RECEIVING
                               ? "do that work without holding what this line needs, or do not wait for it here"
                               : "start it earlier or collect its result later, if the job allows");
    if (activity->work == WORK_LOGGING)
        return "Log less often, or hand the records to another thread, as logging.handlers.QueueHandler does.";
    if (activity->work == WORK_SAVING)
        return "Save less often, or copy the state and write it from another thread.";
    if (activity->work == WORK_COMMAND)
        return "Run that command less often or in the background, keep one process of it running, or call a library instead.";
    if (activity->own.state == STATE_UNKNOWN)
        return "Make that work cheaper, do it less often, or move it out of the loop.";
    if (state_computes(activity->own.state))
        return "Make that work cheaper, do it less often, or compute it once before the loop. If it must stay, move it "
               "to the GPU or to another process: another Python thread would contend for the GIL.";
    return "Take that wait out of the loop: do it less often, or on another thread. A thread that waits does not hold "
           "the GIL.";
}

const char *host_line_in_words(const struct rule_context *context, const struct host_line *line) {
    enum thread_state first = STATE_RUNNING, second = STATE_UNKNOWN;
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
        first = line->state_ns[state] > line->state_ns[first] ? state : first;
    for (enum thread_state state = STATE_RUNNING; state < THREAD_STATE_COUNT; state++)
        if (state != first && (!second || line->state_ns[state] > line->state_ns[second]))
            second = state;
    const char *state = known_state(first);
    if (first && (double)line->state_ns[second] >= MIN_SECOND_STATE_SHARE * (double)line->ns)
        state = rule_printf(context, "%s or %s", state, known_state(second));
    return in_words(context, line->cause, line->largest->activity, state);
}
