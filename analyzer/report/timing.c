#include "report/timing.h"

const char *timeline_brief(struct report *report, const struct summary *summary,
                           const struct device_timeline *timeline) {
    bool has_sibling = (timeline > summary->timing.timelines.items && timeline[-1].process == timeline->process) ||
                       (timeline < array_last(&summary->timing.timelines) && timeline[1].process == timeline->process);
    const char *owner = process_brief(report, summary, timeline->process);
    return has_sibling ? arena_printf(&report->arena, "GPU %ld%s%s", timeline->device, owner ? " of " : "", owner ?: "")
                       : owner;
}

const struct time_breakdown *timeline_judged(const struct device_timeline *timeline) {
    return breakdown_sum(&timeline->steady, 0, TIME_CATEGORY_COUNT) ? &timeline->steady : &timeline->whole;
}

double breakdown_busy_share(const struct time_breakdown *usage) {
    return share_of(breakdown_sum(usage, 0, FIRST_IDLE), breakdown_sum(usage, 0, TIME_CATEGORY_COUNT));
}

static double idle_share(const struct device_timeline *timeline) {
    return timeline->device == UNKNOWN ? -1 : 1 - breakdown_busy_share(timeline_judged(timeline));
}

const struct device_timeline *timeline_in_focus(const struct summary *summary) {
    const struct device_timeline *idlest = NULL;
    array_each(timeline, &summary->timing.timelines) {
        if (timeline->groups.count && (!idlest || idle_share(timeline) > idle_share(idlest)))
            idlest = timeline;
    }
    return idlest;
}

bool group_is_set_apart(const struct device_timeline *timeline, const struct step_group *group) {
    return group->warm_up && group < array_last(&timeline->groups) && group[1].kind == group->kind;
}

const char *idle_place_in_words(struct report *report, const struct summary *summary, enum time_category cause,
                                int64_t idle_ns, bool steady) {
    /* The host is seen only at its calls, so work between them is known by the line that came next. */
    bool is_between_calls =
        cause == IDLE_INPUT || cause == IDLE_HOST || cause == IDLE_DISPATCH || cause == IDLE_REQUESTS;
    array_each(row, &summary->timing.idle_sites) {
        if (row->cause == cause && row->site->file && (steady ? row->steady_ns : row->total_ns) > idle_ns / 2)
            return arena_printf(&report->arena, ", mostly %s %s", is_between_calls ? "before" : "at",
                                site_brief(report, row->site));
    }
    return "";
}

const char *time_category_in_words(enum time_category category) {
    switch (category) {
    case BUSY_COMMUNICATION:
        return "exposed communication";
    case BUSY_COPY:
        return "exposed copies";
    case IDLE_INPUT:
        return "input wait";
    case IDLE_HOST:
        return "host work";
    case IDLE_MODULE_LOAD:
        return "module load";
    case IDLE_STREAM_WAIT:
        return "stream wait";
    case IDLE_HOST_FUNCTION:
        return "host function";
    case IDLE_SLOW_CALL:
        return "slow call";
    default:
        return time_category_name(category);
    }
}

const char *phase_in_words(enum phase phase) {
    return phase == PHASE_INPUT ? "input wait" : phase == PHASE_SYNC ? "syncs" : phase_name(phase);
}

const char *group_in_words(struct report *report, const struct step_group *group) {
    if (!group->warm_up)
        return step_kind_name(group->kind);
    return group->kind == STEP_OTHER ? "warm-up"
                                     : arena_printf(&report->arena, "%s warm-up", step_kind_name(group->kind));
}
