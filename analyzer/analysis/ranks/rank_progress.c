#include "analysis/ranks/rank_progress.h"

#include "base/alloc.h"

static void mark_behind(struct rank_progress *progress, const struct comm_group *comm_group, int64_t issued,
                        int64_t expected) {
    progress->behind_in = comm_group;
    progress->issued = issued;
    progress->expected = expected;
}

/* A rank that never used a communicator is missing from its group. It can be named only if all ranks belong. */
static bool find_absent(const struct comm_group *comm_group, int64_t expected, struct run_progress *run_progress) {
    const struct group_member *member = comm_group->members.items, *end = member + comm_group->members.count;
    int64_t count = (int64_t)run_progress->list.count;
    if (!comm_group->lacks_members || member->series->size != count || member->process->world_size != count)
        return false;
    array_each(progress, &run_progress->list) {
        if (member < end && progress == &run_progress->list.items[member->process->index])
            member++;
        else if (!progress->behind_in)
            mark_behind(progress, comm_group, 0, expected);
    }
    return true;
}

/* Ranks need not make equally many exchanges; the pairs within those have groups of their own. */
static void compare_counts(const struct comm_group *comm_group, struct run_progress *run_progress) {
    const struct collective_series *furthest = comm_group->members.items[0].series;
    if (comm_group->has_order_mismatch || comm_group->is_subgroup ||
        (furthest->by_order && collective_is_point_to_point(furthest->kind)))
        return;
    int64_t least = furthest->issued, finished = 0;
    array_each(member, &comm_group->members) {
        least = MIN(least, member->series->issued);
        finished = MAX(finished, member->series->finished);
        furthest = member->series->issued > furthest->issued ? member->series : furthest;
    }
    if (!furthest->finished && find_absent(comm_group, furthest->issued, run_progress))
        least = 0;
    array_each(member, &comm_group->members) {
        struct rank_progress *progress = &run_progress->list.items[member->process->index];
        const struct collective_series *series = member->series;
        progress->is_ahead |= series->issued > least && series->finished < series->issued;
        /* The lowest count may be from a short record, so a member with nothing left to wait for is behind too. */
        bool is_idle = series->issued == finished && series->finished == finished;
        if ((series->issued > least && !is_idle) || series->issued == furthest->issued || progress->behind_in)
            continue;
        mark_behind(progress, comm_group, series->issued, furthest->issued);
        progress->finished = finished;
        /* It made its last call earlier, so a shorter silence means that its recording ended sooner. */
        if (series->since_last_call_ns != UNKNOWN && furthest->since_last_call_ns > series->since_last_call_ns)
            progress->unseen_ns = furthest->since_last_call_ns - series->since_last_call_ns;
    }
}

/* Ranks may have unequal parts in an exchange, and call one collective from different lines. */
static bool calls_agree(const struct arrival *a, const struct arrival *b) {
    bool sizes_vary = a->kind == COLLECTIVE_ALL_TO_ALL || a->kind == COLLECTIVE_GATHER || a->kind == COLLECTIVE_SCATTER;
    sizes_vary |= ((a->flags ^ b->flags) & ARRIVAL_APART_FROM_GROUP) != 0;
    return collective_is_point_to_point(a->kind) || (a->kind == b->kind && (a->bytes == b->bytes || sizes_vary));
}

/* Finds a member whose call is the majority's, if there is a majority, by the Boyer-Moore vote. */
static size_t majority_member(const struct match *match) {
    size_t usual = 0;
    for (size_t i = 0, margin = 0; i < match_size(match); i++) {
        if (!match->arrivals[i])
            continue;
        usual = margin ? usual : i;
        margin = calls_agree(match->arrivals[usual], match->arrivals[i]) ? margin + 1 : margin - 1;
    }
    return usual;
}

static void compare_calls(const struct match *match, struct run_progress *run_progress) {
    size_t usual = majority_member(match);
    for (size_t i = 0; i < match_size(match); i++) {
        if (!match->arrivals[i] || calls_agree(match->arrivals[usual], match->arrivals[i]))
            continue;
        struct rank_progress *progress = &run_progress->list.items[match_process(match, i)->index];
        progress->own = match->arrivals[i];
        progress->usual = match->arrivals[usual];
        progress->usual_process = match_process(match, usual);
        run_progress->calls_differ = true;
    }
}

/* A rank that is behind only because it waits for yet another is not the cause, unless all wait for each other. */
static void find_causes(struct run_progress *run_progress) {
    bool has_root = array_find(progress, &run_progress->list, progress->behind_in && !progress->is_ahead);
    array_each(progress, &run_progress->list) {
        progress->is_cause = run_progress->calls_differ ? progress->own != NULL
                                                        : progress->behind_in && !(has_root && progress->is_ahead);
    }
}

struct run_progress run_progress_find(const struct matching *matching, const struct summary *summary) {
    size_t count = summary->processes.count;
    struct run_progress run_progress = {.list = {xcalloc(count + 1, sizeof(struct rank_progress)), count, count}};
    array_each(comm_group, &matching->comm_groups) {
        compare_counts(comm_group, &run_progress);
    }
    /* After the first collective that differs, the later ones are mismatched too, so only the first is reported. */
    array_each(match, &matching->matches) {
        if (!run_progress.calls_differ && !match->comm_group->members.items[0].series->by_order)
            compare_calls(match, &run_progress);
    }
    find_causes(&run_progress);
    return run_progress;
}

const struct arrival *rank_progress_missed(const struct rank_progress *progress,
                                           const struct process_summary **caller) {
    int64_t sequence = MIN(MAX(progress->issued, progress->finished) + 1, progress->expected);
    array_each(member, &progress->behind_in->members) {
        *caller = member->process;
        array_each(arrival, &member->arrivals) {
            if ((*arrival)->sequence == sequence)
                return *arrival;
        }
    }
    return NULL;
}
