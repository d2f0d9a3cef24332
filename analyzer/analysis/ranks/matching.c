#include "analysis/ranks/matching.h"

#include "base/median.h"

static uint32_t member_for(struct matching *matching, struct member wanted) {
    for (size_t i = matching->members.count; i-- > 0 && matching->members.items[i].process == wanted.process;)
        if (matching->members.items[i].device == wanted.device)
            return (uint32_t)i;
    array_push(&matching->members, wanted);
    return (uint32_t)matching->members.count - 1;
}

static void add_process(struct matching *matching, struct strtab *keys, const struct process_summary *process) {
    struct group_member members[RECORD_SERIES + 1] = {0}; /* by series; the first takes the arrivals with none */
    array_each(arrival, &process->record.arrivals) {
        struct group_member *member = &members[arrival->series];
        array_push(&member->arrivals, arrival);
        if (arrival->start_ns != UNKNOWN) {
            member->first_timed = member->first_timed ?: arrival->sequence;
            member->last_timed = arrival->sequence;
        }
    }
    array_free(&members[0].arrivals);
    array_each(series, &process->record.series_list) {
        struct group_member *member = &members[series - process->record.series_list.items + 1];
        member->member = member_for(matching, (struct member){process, series->device});
        member->process = process;
        member->series = series;
        member->clock = (struct clock_summary){UNKNOWN, UNKNOWN};

        struct collective_series key = *series;
        key.issued = key.finished = key.since_last_call_ns = key.device = 0;
        struct comm_group *comm_group =
            array_at(&matching->comm_groups, strtab_intern(keys, (const char *)&key, sizeof key) - 1);
        array_push(&comm_group->members, *member);
        int64_t size = series->size == UNKNOWN ? process->world_size : series->size;
        comm_group->lacks_members = (int64_t)comm_group->members.count < size;
        array_reserve(&matching->values, MAX(matching->members.count + comm_group->members.count, RECORD_COLLECTIVES));
    }
}

/* Returns the median, over the members, of the middle of their timed sequence numbers. */
static int64_t middle_sequence(struct matching *matching, const struct comm_group *comm_group) {
    for (size_t i = 0; i < comm_group->members.count; i++) {
        const struct group_member *member = &comm_group->members.items[i];
        matching->values.items[i] = (member->first_timed + member->last_timed) / 2;
    }
    int64_t middle = upper_median(matching->values.items, comm_group->members.count);
    return MAX(middle, 1);
}

/* A match is timed only if all its arrivals are, so one record that was cut short, or has no device times, would leave
 * every match untimed. So the other members get a subgroup. */
static void add_subgroup(struct matching *matching, struct comm_group *comm_group) {
    int64_t middle = middle_sequence(matching, comm_group);
    struct comm_group subgroup = {.lacks_members = true, .is_subgroup = true};
    array_append(&subgroup.members, &comm_group->members);
    array_keep_if(member, &subgroup.members, member->last_timed >= middle);
    comm_group->has_subgroup = subgroup.members.count >= 2 && subgroup.members.count < comm_group->members.count &&
                               !comm_group->members.items[0].series->by_order;
    if (comm_group->has_subgroup)
        array_push(&matching->comm_groups, subgroup);
    else
        array_free(&subgroup.members);
}

static void time_match(struct match *match) {
    const struct arrival *first = match->arrivals[0];
    match->transfer_ns = INT64_MAX;
    for (size_t i = 0; i < match_size(match); i++) {
        const struct arrival *arrival = match->arrivals[i];
        if (!arrival || arrival->start_ns == UNKNOWN ||
            (arrival->kind != first->kind && !collective_is_point_to_point(first->kind)))
            return;
        match->transfer_ns = MIN(match->transfer_ns, arrival_ns(arrival));
    }
    match->is_timed = true;
}

/* Only the first member's arrivals begin a match. Otherwise records that share nothing would take quadratic memory. */
static void add_matches(struct matching *matching, struct comm_group *comm_group) {
    const struct group_member *members = comm_group->members.items;
    struct idmap by_sequence = {0}; /* gives a match's index + 1 */
    array_each(arrival, &members[0].arrivals) {
        struct match match = {comm_group, arena_alloc(&matching->arena, comm_group->members.count * sizeof(void *)),
                              .sequence = (*arrival)->sequence};
        match.arrivals[0] = *arrival;
        array_push(&matching->matches, match);
        *idmap_slot(&by_sequence, (uint64_t)match.sequence) = (uint32_t)matching->matches.count;
    }
    for (size_t i = 1; i < comm_group->members.count; i++) {
        array_each(arrival, &members[i].arrivals) {
            uint32_t id = idmap_get(&by_sequence, (uint64_t)(*arrival)->sequence);
            if (id)
                matching->matches.items[id - 1].arrivals[i] = *arrival;
        }
    }
    idmap_free(&by_sequence);
}

static int by_end(const void *left, const void *right) {
    const struct match *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->comm_group, b->comm_group) ?: COMPARE(a->sequence, b->sequence);
}

static void put_in_order(struct matching *matching) {
    array_each(match, &matching->matches) {
        int64_t offset_ns = matching->clocks[match_process(match, 0)->index].offset_ns;
        match->end_ns = match->is_timed ? match->arrivals[0]->end_ns : INT64_MAX;
        if (match->is_timed && offset_ns != UNKNOWN)
            accumulate(&match->end_ns, -offset_ns);
    }
    array_sort(&matching->matches, by_end);
}

void matching_make(struct matching *matching, const struct summary *summary) {
    struct strtab keys = {0};
    array_each(process, &summary->processes) {
        add_process(matching, &keys, *process);
    }
    strtab_free(&keys);
    for (size_t i = 0, count = matching->comm_groups.count; i < count; i++)
        add_subgroup(matching, &matching->comm_groups.items[i]);
    array_each(comm_group, &matching->comm_groups) {
        if (comm_group->members.count > 1)
            add_matches(matching, comm_group);
    }
    array_each(match, &matching->matches) {
        time_match(match);
        match->comm_group->matches.items = match - match->comm_group->matches.count++;
    }
    clocks_estimate(matching, summary);
    array_each(match, &matching->matches) {
        match->is_timed &= !match->comm_group->has_subgroup;
    }
    put_in_order(matching);
}

void matching_free(struct matching *matching) {
    array_each(comm_group, &matching->comm_groups) {
        for (size_t i = 0; i < comm_group->members.count && !comm_group->is_subgroup; i++)
            array_free(&comm_group->members.items[i].arrivals);
        array_free(&comm_group->members);
    }
    array_free(&matching->members);
    array_free(&matching->comm_groups);
    array_free(&matching->matches);
    array_free(&matching->values);
    arena_free(&matching->arena);
}
