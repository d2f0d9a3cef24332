#include "job/steady.h"

#include "analysis/steps/roles.h"

static bool timeline_trains(const struct device_timeline *timeline) {
    array_each(group, &timeline->groups) {
        if (group->kind == STEP_TRAIN)
            return true;
    }
    return false;
}

static bool run_trains(const struct summary *summary) {
    array_each(timeline, &summary->timing.timelines) {
        if (timeline_trains(timeline))
            return true;
    }
    return false;
}

struct steady_iterator steady_iterator_start(const struct summary *summary, const struct device_timeline *timeline,
                                             const struct launch_options *launch, bool is_cut) {
    return (struct steady_iterator){timeline, launch, is_cut, .only_training = run_trains(summary)};
}

const struct step_summary *steady_iterator_next(struct steady_iterator *iterator) {
    while (iterator->position + iterator->is_cut < iterator->timeline->steps.count) {
        const struct step_summary *step = &iterator->timeline->steps.items[iterator->position++];
        iterator->has_trained |= step->kind == STEP_TRAIN;
        /* A training step that has been captured whole shows only as a graph. */
        bool trains =
            step->kind == STEP_TRAIN || (iterator->has_trained && step->kind == STEP_OTHER && step->roles & ROLE_GRAPH);
        if (iterator->only_training && !trains)
            continue;
        if (iterator->launch->has_warmup ? iterator->counted++ >= iterator->launch->warmup : !step->warm_up)
            return step;
    }
    return NULL;
}

static struct steady_steps steady_among(struct steady_iterator iterator) {
    struct steady_steps steady = {.is_training = iterator.only_training};
    size_t most = iterator.launch->steps ?: SIZE_MAX;
    for (const struct step_summary *step; steady.count < most && (step = steady_iterator_next(&iterator));) {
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
        const struct device_timeline *busiest = NULL;
        array_each(timeline, &summary->timing.timelines) {
            if (timeline->process == *process && (!trains || timeline_trains(timeline)) &&
                timeline->steps.count > (busiest ? busiest->steps.count : 0))
                busiest = timeline;
        }
        struct steady_steps steady =
            busiest ? steady_among(steady_iterator_start(summary, busiest, launch, is_cut)) : fewest;
        if (steady.count < fewest.count)
            fewest = steady;
        stepping += busiest != NULL;
        ranks = MAX(ranks, (*process)->world_size);
    }
    fewest.lacks_ranks = stepping < ranks;
    return fewest.count == SIZE_MAX ? (struct steady_steps){0} : fewest;
}
