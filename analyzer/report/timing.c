#include "report/timing.h"

const char *timeline_brief(struct report *report, const struct summary *summary,
                           const struct device_timeline *timeline) {
    bool has_sibling = (timeline > summary->timing.timelines.items && timeline[-1].process == timeline->process) ||
                       (timeline < array_last(&summary->timing.timelines) && timeline[1].process == timeline->process);
    return has_sibling ? gpu_in_words(report, summary, timeline->process, timeline->device)
                       : process_brief(report, summary, timeline->process);
}

const char *group_in_words(struct report *report, const struct step_group *group) {
    if (!group->warm_up)
        return step_kind_name(group->kind);
    return group->kind == STEP_OTHER ? "warm-up" : report_printf(report, "%s warm-up", step_kind_name(group->kind));
}

const char *step_in_words(struct report *report, const struct summary *summary, const struct mean_step *step) {
    const char *owner = step->timeline ? timeline_brief(report, summary, step->timeline) : NULL;
    const struct step_group *group = step->group;
    const char *noun = !group ? "whole window"
                       : group->kind == STEP_OTHER && !group->warm_up
                           ? "mean step"
                           : report_printf(report, "mean %s step", group_in_words(report, group));
    return report_printf(report, "the %s%s%s", noun, owner ? " of " : "", owner ?: "");
}
