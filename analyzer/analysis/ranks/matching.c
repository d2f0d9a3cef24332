#include "analysis/ranks/matching.h"

#include "base/median.h"

/* The group that one series of a process belongs to, and its index among that group's members. */
struct position {
    uint32_t comm_group, member;
};

typedef ARRAY(struct position) position_list;

static const uint32_t NO_MEMBER = UINT32_MAX;

static struct group_member *member_at(struct matching *matching, struct position position) {
    return &matching->comm_groups.items[position.comm_group].members.items[position.member];
}

static uint32_t member_for(struct matching *matching, struct member wanted) {
    for (size_t i = matching->members.count; i-- > 0 && matching->members.items[i].process == wanted.process;)
        if (matching->members.items[i].device == wanted.device)
            return (uint32_t)i;
    array_push(&matching->members, wanted);
    return (uint32_t)matching->members.count - 1;
}

static void assign_members(struct matching *matching, const struct summary *summary, position_list *positions) {
    struct strtab keys = {0};
    for (uint32_t i = 0; i < summary->processes.count; i++) {
        const struct process_summary *process = summary->processes.items[i];
        size_t first_position = positions->count;
        array_each(series, &process->record.series_list) {
            struct collective_series key = *series;
            key.issued = key.finished = key.silent_ns = key.device = 0;
            uint32_t index = strtab_intern(&keys, (const char *)&key, sizeof key) - 1;
            struct comm_group *comm_group = array_at(&matching->comm_groups, index);
            uint32_t member = member_for(matching, (struct member){process, series->device});
            array_push(positions, (struct position){index, (uint32_t)comm_group->members.count});
            array_push(&comm_group->members, (struct group_member){member, series, .clock = {UNKNOWN, UNKNOWN}});
            int64_t size = series->size == UNKNOWN ? process->world_size : series->size;
            comm_group->lacks_members = (int64_t)comm_group->members.count < size;
        }
        array_each(arrival, &process->record.arrivals) {
            if (!arrival->series || arrival->start_ns == UNKNOWN || !positions->items)
                continue;
            struct group_member *member = member_at(matching, positions->items[first_position + arrival->series - 1]);
            member->first_timed = member->first_timed ?: arrival->sequence;
            member->last_timed = arrival->sequence;
        }
    }
    strtab_free(&keys);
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
 * every match untimed. The other members get a subgroup. Returns each series's position in a subgroup, if any. */
static position_list make_subgroups(struct matching *matching, const position_list *positions) {
    position_list subgroup_positions = {0};
    struct threshold {
        int64_t sequence;
        uint32_t kept; /* the subgroup's index, or 0 */
    } *thresholds = arena_alloc(&matching->arena, (matching->comm_groups.count + 1) * sizeof *thresholds);
    for (size_t i = 0, count = matching->comm_groups.count; i < count; i++) {
        struct comm_group *comm_group = &matching->comm_groups.items[i];
        size_t kept = 0;
        thresholds[i].sequence = middle_sequence(matching, comm_group);
        array_each(member, &comm_group->members) {
            kept += member->last_timed >= thresholds[i].sequence;
        }
        if (kept < 2 || kept == comm_group->members.count || comm_group->members.items[0].series->by_order)
            continue;
        comm_group->has_subgroup = true;
        thresholds[i].kept = (uint32_t)matching->comm_groups.count;
        array_push(&matching->comm_groups, (struct comm_group){.lacks_members = true, .is_subgroup = true});
    }
    array_each(position, positions) {
        struct threshold threshold = thresholds[position->comm_group];
        struct group_member member = *member_at(matching, *position);
        struct comm_group *kept = &matching->comm_groups.items[threshold.kept];
        bool is_kept = threshold.kept && member.last_timed >= threshold.sequence;
        array_push(&subgroup_positions,
                   (struct position){threshold.kept, is_kept ? (uint32_t)kept->members.count : NO_MEMBER});
        if (is_kept)
            array_push(&kept->members, member);
    }
    return subgroup_positions;
}

/* Only the first member's arrivals begin a match. Otherwise records that share nothing would take quadratic memory. */
static void add_to_matches(struct matching *matching, const struct rank_record *record,
                           const struct position *positions, struct idmap *by_sequence) {
    array_each(arrival, &record->arrivals) {
        if (!arrival->series)
            continue;
        struct position position = positions[arrival->series - 1];
        struct comm_group *comm_group = &matching->comm_groups.items[position.comm_group];
        if (comm_group->members.count < 2 || position.member == NO_MEMBER)
            continue;
        if (!position.member) {
            array_push(&comm_group->matches, (uint32_t)matching->matches.count);
            array_push(&matching->matches,
                       (struct match){comm_group,
                                      arena_alloc(&matching->arena, comm_group->members.count * sizeof(void *)),
                                      .sequence = arrival->sequence});
            *idmap_slot(&by_sequence[position.comm_group], (uint64_t)arrival->sequence) =
                (uint32_t)matching->matches.count;
        }
        uint32_t id = idmap_get(&by_sequence[position.comm_group], (uint64_t)arrival->sequence);
        if (id)
            matching->matches.items[id - 1].arrivals[position.member] = arrival;
    }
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

static int by_end(const void *left, const void *right) {
    const struct match *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->comm_group, b->comm_group) ?: COMPARE(a->sequence, b->sequence);
}

static void put_in_order(struct matching *matching) {
    array_each(match, &matching->matches) {
        int64_t offset_ns = matching->clocks[matching->members.items[match_member(match, 0)].process->index].offset_ns;
        match->end_ns = match->is_timed ? match->arrivals[0]->end_ns : INT64_MAX;
        if (match->is_timed && offset_ns != UNKNOWN)
            accumulate(&match->end_ns, -offset_ns);
    }
    array_sort(&matching->matches, by_end);
}

void matching_make(struct matching *matching, const struct summary *summary) {
    position_list positions = {0};
    assign_members(matching, summary, &positions);
    array_reserve(&matching->values, positions.count + RECORD_COLLECTIVES);
    position_list subgroup_positions = make_subgroups(matching, &positions);

    struct idmap *by_sequence = arena_alloc(&matching->arena, (matching->comm_groups.count + 1) * sizeof *by_sequence);
    size_t first_position = 0;
    array_each(process, &summary->processes) {
        if ((*process)->record.series_list.count && positions.items && subgroup_positions.items) {
            add_to_matches(matching, &(*process)->record, positions.items + first_position, by_sequence);
            add_to_matches(matching, &(*process)->record, subgroup_positions.items + first_position, by_sequence);
        }
        first_position += (*process)->record.series_list.count;
    }
    for (size_t i = 0; i < matching->comm_groups.count; i++)
        idmap_free(&by_sequence[i]);
    array_free(&positions);
    array_free(&subgroup_positions);

    array_each(match, &matching->matches) {
        time_match(match);
    }
    clocks_estimate(matching, summary);
    array_each(match, &matching->matches) {
        match->is_timed &= !match->comm_group->has_subgroup;
    }
    put_in_order(matching);
}

void matching_free(struct matching *matching) {
    array_each(comm_group, &matching->comm_groups) {
        array_free(&comm_group->members);
        array_free(&comm_group->matches);
    }
    array_free(&matching->members);
    array_free(&matching->comm_groups);
    array_free(&matching->matches);
    array_free(&matching->values);
    arena_free(&matching->arena);
}
