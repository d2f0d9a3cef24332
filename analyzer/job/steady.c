#include "job/steady.h"

#include "analysis/steps/roles.h"

static bool timeline_trains(const struct device_timeline *timeline) {
    return timeline_group(timeline, STEP_TRAIN, false) || timeline_group(timeline, STEP_TRAIN, true);
}

static bool run_trains(const struct summary *summary) {
    return array_find(timeline, &summary->timing.timelines, timeline_trains(timeline));
}

static struct steady_steps steady_among(const struct device_timeline *timeline, const struct launch_options *launch,
                                        bool is_cut) {
    struct steady_steps steady = {.is_training = timeline_trains(timeline)};
    size_t most = launch->steps ?: SIZE_MAX, seen = 0;
    bool has_trained = false;
    for (size_t i = 0; i + is_cut < timeline->steps.count && steady.count < most; i++) {
        const struct step_summary *step = &timeline->steps.items[i];
        has_trained |= step->kind == STEP_TRAIN;
        /* A training step that has been captured whole shows only as a graph. */
        bool trains = step->kind == STEP_TRAIN || (has_trained && step->kind == STEP_OTHER && step->roles & ROLE_GRAPH);
        if (steady.is_training && !trains)
            continue;
        if (launch->has_warmup ? seen++ < launch->warmup : step->warm_up)
            continue;
        steady.first = steady.count++ ? steady.first : step->index;
        steady.last = step->index;
        steady.has_update |= (step->roles & ROLE_OPTIMIZER) != 0;
    }
    return steady;
}

struct steady_steps steady_steps_of(const struct summary *summary, const struct launch_options *launch, bool is_cut) {
    struct steady_steps fewest = {.count = SIZE_MAX};
    int64_t stepping = 0, ranks = 0;
    bool trains = run_trains(summary);
    array_each(process, &summary->processes) {
        /* The main timeline would not do, since early in a job the busiest GPU may be one that only set it up. */
        const struct device_timeline *longest = array_max_by(timeline, &summary->timing.timelines,
                                                             timeline->process == *process && timeline->steps.count &&
                                                                 (!trains || timeline_trains(timeline)),
                                                             (int64_t)timeline->steps.count);
        struct steady_steps steady = longest ? steady_among(longest, launch, is_cut) : fewest;
        if (steady.count < fewest.count)
            fewest = steady;
        stepping += longest != NULL;
        ranks = MAX(ranks, (*process)->world_size);
    }
    fewest.lacks_ranks = stepping < ranks;
    return fewest.count == SIZE_MAX ? (struct steady_steps){0} : fewest;
}
