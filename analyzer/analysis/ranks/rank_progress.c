#include "analysis/ranks/rank_progress.h"

static struct rank_progress *rank_progress_of(const struct matching *matching, struct run_progress *run_progress,
                                              uint32_t member) {
    return &run_progress->list.items[matching->members.items[member].process_index];
}

static void put_behind(struct rank_progress *progress, const struct comm_group *comm_group, int64_t issued,
                       int64_t expected) {
    progress->behind_in = comm_group;
    progress->issued = issued;
    progress->expected = expected;
}

/* A rank that has never used a communicator has no seat in its circle. Who that is shows only if all belong. */
static bool find_absent(const struct matching *matching, const struct comm_group *comm_group, int64_t expected,
                        struct run_progress *run_progress) {
    const struct group_member *member = comm_group->members.items, *end = member + comm_group->members.count;
    int64_t count = (int64_t)run_progress->list.count;
    if (!comm_group->lacks_members || member->channel->size != count ||
        matching->members.items[member->member].process->world_size != count)
        return false;
    array_each(progress, &run_progress->list) {
        if (member < end && progress == rank_progress_of(matching, run_progress, member->member))
            member++;
        else if (!progress->behind_in)
            put_behind(progress, comm_group, 0, expected);
    }
    return true;
}

/* Ranks need not make equally many exchanges; the pairs within those have circles of their own. */
static void compare_counts(const struct matching *matching, const struct comm_group *comm_group,
                           struct run_progress *run_progress) {
    const struct rank_channel *leader = comm_group->members.items[0].channel;
    if (comm_group->is_refused || comm_group->is_excerpt ||
        (leader->by_order && collective_is_point_to_point(leader->kind)))
        return;
    int64_t least = leader->issued, finished = 0;
    array_each(member, &comm_group->members) {
        least = MIN(least, member->channel->issued);
        finished = MAX(finished, member->channel->finished);
        leader = member->channel->issued > leader->issued ? member->channel : leader;
    }
    if (!leader->finished && find_absent(matching, comm_group, leader->issued, run_progress))
        least = 0;
    array_each(member, &comm_group->members) {
        struct rank_progress *progress = rank_progress_of(matching, run_progress, member->member);
        const struct rank_channel *channel = member->channel;
        progress->is_ahead |= channel->issued > least && channel->finished < channel->issued;
        /* The least may only have a short record, so one that has nothing left to wait for is behind as well. */
        bool is_idle = channel->issued == finished && channel->finished == finished;
        if ((channel->issued > least && !is_idle) || channel->issued == leader->issued || progress->behind_in)
            continue;
        put_behind(progress, comm_group, channel->issued, leader->issued);
        progress->finished = finished;
        /* Its last call was the earlier, so if it had lived as long it would have been silent for longer. */
        if (channel->silent_ns != UNKNOWN && leader->silent_ns > channel->silent_ns)
            progress->unseen_ns = leader->silent_ns - channel->silent_ns;
    }
}

/* Ranks may have unequal parts in an exchange, and call one collective from different lines. */
static bool are_alike(const struct arrival *a, const struct arrival *b) {
    bool sizes_vary = a->kind == COLLECTIVE_ALL_TO_ALL || a->kind == COLLECTIVE_GATHER || a->kind == COLLECTIVE_SCATTER;
    sizes_vary |= ((a->flags ^ b->flags) & ARRIVAL_APART_FROM_GROUP) != 0;
    return collective_is_point_to_point(a->kind) || (a->kind == b->kind && (a->bytes == b->bytes || sizes_vary));
}

/* Boyer and Moore's vote: the seat of the majority, if there is one. */
static size_t usual_member(const struct match *match) {
    size_t usual = 0;
    for (size_t i = 0, lead = 0; i < match_size(match); i++) {
        if (!match->arrivals[i])
            continue;
        usual = lead ? usual : i;
        lead = are_alike(match->arrivals[usual], match->arrivals[i]) ? lead + 1 : lead - 1;
    }
    return usual;
}

static void compare_calls(const struct matching *matching, const struct match *match,
                          struct run_progress *run_progress) {
    size_t usual = usual_member(match);
    for (size_t i = 0; i < match_size(match); i++) {
        if (!match->arrivals[i] || are_alike(match->arrivals[usual], match->arrivals[i]))
            continue;
        struct rank_progress *progress = rank_progress_of(matching, run_progress, match_member(match, i));
        progress->own = match->arrivals[i];
        progress->usual = match->arrivals[usual];
        progress->usual_process = matching->members.items[match_member(match, usual)].process;
        run_progress->calls_differ = true;
    }
}

/* A rank that is behind only because it waits for yet another is not the cause, unless all wait for each other. */
static void find_odd_ones(struct run_progress *run_progress) {
    bool has_root = false;
    array_each(progress, &run_progress->list) {
        has_root |= progress->behind_in && !progress->is_ahead;
    }
    array_each(progress, &run_progress->list) {
        progress->is_odd = run_progress->calls_differ ? progress->own != NULL
                                                      : progress->behind_in && !(has_root && progress->is_ahead);
    }
}

struct run_progress run_progress_find(const struct matching *matching, const struct summary *summary) {
    struct run_progress run_progress = {0};
    for (size_t i = 0; i < summary->processes.count; i++)
        array_push(&run_progress.list, (struct rank_progress){0});
    array_each(comm_group, &matching->comm_groups) {
        compare_counts(matching, comm_group, &run_progress);
    }
    /* After the first collective that differs all are out of step, so only that one tells. */
    array_each(match, &matching->matches) {
        if (!run_progress.calls_differ && !match->comm_group->members.items[0].channel->by_order)
            compare_calls(matching, match, &run_progress);
    }
    find_odd_ones(&run_progress);
    return run_progress;
}

const struct arrival *rank_progress_missed(const struct rank_progress *progress, const struct matching *matching,
                                           const struct process_summary **caller) {
    int64_t sequence = MIN(MAX(progress->issued, progress->finished) + 1, progress->expected);
    array_each(member, &progress->behind_in->members) {
        *caller = matching->members.items[member->member].process;
        const struct rank_record *record = &(*caller)->record;
        ptrdiff_t channel = member->channel - record->channels.items + 1;
        array_each(arrival, &record->arrivals) {
            if (arrival->channel == channel && arrival->sequence == sequence)
                return arrival;
        }
    }
    return NULL;
}
