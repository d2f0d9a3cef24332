#include "analysis/ranks/rank_progress.h"

static struct standing *standing_of(const struct matching *matching, struct standings *standings, uint32_t member) {
    return &standings->list.items[matching->members.items[member].process_index];
}

static void put_behind(struct standing *standing, const struct circle *circle, int64_t issued, int64_t expected) {
    standing->behind_in = circle;
    standing->issued = issued;
    standing->expected = expected;
}

/* A rank that has never used a communicator has no seat in its circle. Who that is shows only if all belong. */
static bool find_absent(const struct matching *matching, const struct circle *circle, int64_t expected,
                        struct standings *standings) {
    const struct seat *seat = circle->seats.items, *end = seat + circle->seats.count;
    int64_t count = (int64_t)standings->list.count;
    if (!circle->lacks_members || seat->channel->size != count ||
        matching->members.items[seat->member].process->world_size != count)
        return false;
    array_each(standing, &standings->list) {
        if (seat < end && standing == standing_of(matching, standings, seat->member))
            seat++;
        else if (!standing->behind_in)
            put_behind(standing, circle, 0, expected);
    }
    return true;
}

/* Ranks need not make equally many exchanges; the pairs within those have circles of their own. */
static void compare_counts(const struct matching *matching, const struct circle *circle, struct standings *standings) {
    const struct rank_channel *leader = circle->seats.items[0].channel;
    if (circle->is_refused || circle->is_excerpt || (leader->by_order && collective_is_point_to_point(leader->kind)))
        return;
    int64_t least = leader->issued, finished = 0;
    array_each(seat, &circle->seats) {
        least = MIN(least, seat->channel->issued);
        finished = MAX(finished, seat->channel->finished);
        leader = seat->channel->issued > leader->issued ? seat->channel : leader;
    }
    if (!leader->finished && find_absent(matching, circle, leader->issued, standings))
        least = 0;
    array_each(seat, &circle->seats) {
        struct standing *standing = standing_of(matching, standings, seat->member);
        const struct rank_channel *channel = seat->channel;
        standing->is_ahead |= channel->issued > least && channel->finished < channel->issued;
        /* The least may only have a short record, so one that has nothing left to wait for is behind as well. */
        bool is_idle = channel->issued == finished && channel->finished == finished;
        if ((channel->issued > least && !is_idle) || channel->issued == leader->issued || standing->behind_in)
            continue;
        put_behind(standing, circle, channel->issued, leader->issued);
        standing->finished = finished;
        /* Its last call was the earlier, so if it had lived as long it would have been silent for longer. */
        if (channel->silent_ns != UNKNOWN && leader->silent_ns > channel->silent_ns)
            standing->unseen_ns = leader->silent_ns - channel->silent_ns;
    }
}

/* Ranks may have unequal parts in an exchange, and call one collective from different lines. */
static bool are_alike(const struct arrival *a, const struct arrival *b) {
    bool sizes_vary = a->kind == COLLECTIVE_ALL_TO_ALL || a->kind == COLLECTIVE_GATHER || a->kind == COLLECTIVE_SCATTER;
    sizes_vary |= ((a->flags ^ b->flags) & ARRIVAL_APART_FROM_GROUP) != 0;
    return collective_is_point_to_point(a->kind) || (a->kind == b->kind && (a->bytes == b->bytes || sizes_vary));
}

/* Boyer and Moore's vote: the seat of the majority, if there is one. */
static size_t usual_seat(const struct match *match) {
    size_t usual = 0;
    for (size_t i = 0, lead = 0; i < match_size(match); i++) {
        if (!match->arrivals[i])
            continue;
        usual = lead ? usual : i;
        lead = are_alike(match->arrivals[usual], match->arrivals[i]) ? lead + 1 : lead - 1;
    }
    return usual;
}

static void compare_calls(const struct matching *matching, const struct match *match, struct standings *standings) {
    size_t usual = usual_seat(match);
    for (size_t i = 0; i < match_size(match); i++) {
        if (!match->arrivals[i] || are_alike(match->arrivals[usual], match->arrivals[i]))
            continue;
        struct standing *standing = standing_of(matching, standings, match_member(match, i));
        standing->own = match->arrivals[i];
        standing->usual = match->arrivals[usual];
        standing->usual_process = matching->members.items[match_member(match, usual)].process;
        standings->calls_differ = true;
    }
}

/* A rank that is behind only because it waits for yet another is not the cause, unless all wait for each other. */
static void find_odd_ones(struct standings *standings) {
    bool has_root = false;
    array_each(standing, &standings->list) {
        has_root |= standing->behind_in && !standing->is_ahead;
    }
    array_each(standing, &standings->list) {
        standing->is_odd =
            standings->calls_differ ? standing->own != NULL : standing->behind_in && !(has_root && standing->is_ahead);
    }
}

struct standings standings_find(const struct matching *matching, const struct summary *summary) {
    struct standings standings = {0};
    for (size_t i = 0; i < summary->processes.count; i++)
        array_push(&standings.list, (struct standing){0});
    array_each(circle, &matching->circles) {
        compare_counts(matching, circle, &standings);
    }
    /* After the first collective that differs all are out of step, so only that one tells. */
    array_each(match, &matching->matches) {
        if (!standings.calls_differ && !match->circle->seats.items[0].channel->by_order)
            compare_calls(matching, match, &standings);
    }
    find_odd_ones(&standings);
    return standings;
}

const struct arrival *standing_missed(const struct standing *standing, const struct matching *matching,
                                      const struct process_summary **caller) {
    int64_t sequence = MIN(MAX(standing->issued, standing->finished) + 1, standing->expected);
    array_each(seat, &standing->behind_in->seats) {
        *caller = matching->members.items[seat->member].process;
        const struct rank_record *record = &(*caller)->record;
        ptrdiff_t channel = seat->channel - record->channels.items + 1;
        array_each(arrival, &record->arrivals) {
            if (arrival->channel == channel && arrival->sequence == sequence)
                return arrival;
        }
    }
    return NULL;
}
