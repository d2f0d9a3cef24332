/* What the report shows of one process's replay: its error, the user's what-if, and the critical path. */
#include "base/text.h"
#include "findings/rule_evaluation.h"
#include "replay/critical_path.h"

static bool asks_for(const struct what_ifs *what_ifs, const struct rule_evaluation *evaluation, size_t rule) {
    return array_find(what_if, &what_ifs->list,
                      what_if->kind == WHAT_IF_FIX
                          ? what_if->index == rule
                          : what_if->kind == WHAT_IF_ALL_FIXES && evaluation->findings[rule].id);
}

/* A fix that the user names is tried even where it saves too little to be a finding. */
static size_t gather_fixes(const struct rule_evaluation *evaluation, const struct what_ifs *what_ifs,
                           const struct edits **lists, struct replay_summary *replay) {
    size_t count = 0;
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        if (!asks_for(what_ifs, evaluation, rule))
            continue;
        if (evaluation->proposals[rule].edits.list.count)
            lists[count++] = &evaluation->proposals[rule].edits;
        else
            replay->remark = rule_printf(
                &evaluation->context, "%s The fix for %s %s.", replay->remark, all_rules[rule]->id,
                evaluation->findings[rule].id ? "cannot be replayed, and is left out" : "has nothing to change here");
    }
    return count;
}

/* Restates the mean step of a replay for the step that the window stands for. */
static int64_t for_mean_step(const struct rule_evaluation *evaluation, struct step_times times) {
    const struct rule_context *context = &evaluation->context;
    return whole_ns((double)context->step.ns +
                    context->window_scale * (double)(times.mean_ns - evaluation->measured.mean_ns));
}

static void predict(const struct rule_evaluation *evaluation, const struct what_ifs *what_ifs,
                    struct diagnosis *diagnosis) {
    struct replay_summary *replay = &diagnosis->replay;
    const struct edits *lists[RULE_COUNT + 1];
    struct edits speeds = {0};
    replay->remark = what_ifs_matches_in_words(what_ifs, evaluation->context.summary, evaluation->context.arena);
    size_t count = gather_fixes(evaluation, what_ifs, lists, replay);
    what_ifs_edit(what_ifs, evaluation->context.window, &speeds);
    lists[count++] = &speeds;

    struct schedule schedule = schedule_replay(&evaluation->graph, lists, count, SCENARIO_LIKELY);
    critical_path_find(&diagnosis->critical_path, &schedule);
    array_each(part, &diagnosis->critical_path) {
        part->ns *= evaluation->context.window_scale;
    }
    if (what_ifs->list.count) {
        int64_t best_ns = for_mean_step(evaluation, replay_step_times(&evaluation->graph, lists, count, SCENARIO_BEST));
        int64_t worst_ns =
            for_mean_step(evaluation, replay_step_times(&evaluation->graph, lists, count, SCENARIO_WORST));
        replay->predicted_ns = for_mean_step(evaluation, schedule_step_times(&schedule));
        replay->predicted_low_ns = MIN(best_ns, replay->predicted_ns);
        replay->predicted_high_ns = MAX(worst_ns, replay->predicted_ns);
    }
    schedule_free(&schedule);
    edits_free(&speeds);
}

void rule_evaluation_predict(const struct rule_evaluation *evaluation, const struct what_ifs *what_ifs,
                             struct diagnosis *diagnosis) {
    const struct window *window = evaluation->context.window;
    struct replay_summary *replay = &diagnosis->replay;
    bool ran = window->events.ops.count && window->events.calls.count && evaluation->measured.mean_ns != UNKNOWN;
    *replay = (struct replay_summary){
        .step = evaluation->context.step,
        .declined = evaluation->declined,
        .steps = window->counted_steps.count,
        .window_ns = ran ? evaluation->measured.mean_ns * MAX(window->counted_steps.count, 1) : UNKNOWN,
        .measured_ns = ran ? evaluation->context.step.ns : UNKNOWN,
        .replayed_ns = ran ? for_mean_step(evaluation, evaluation->replayed) : UNKNOWN,
        .predicted_ns = UNKNOWN,
        .predicted_low_ns = UNKNOWN,
        .predicted_high_ns = UNKNOWN,
        .latency_ns = ran ? evaluation->graph.latency_ns : UNKNOWN,
        .queued_gap_ns = ran ? evaluation->graph.queued_gap_ns : UNKNOWN,
        .queue_depth = evaluation->graph.queue_depth ?: UNKNOWN,
    };
    array_each(what_if, &what_ifs->list) {
        text_append(evaluation->context.arena, &replay->what_if, ", ", "%s", what_if->text);
    }
    if (!evaluation->declined)
        predict(evaluation, what_ifs, diagnosis);
}
