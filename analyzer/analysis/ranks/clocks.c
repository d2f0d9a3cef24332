/* The ranks of a collective finish it together, so the times that they give for its end differ as their clocks do. */
#include "analysis/ranks/matching.h"
#include "base/alloc.h"
#include "base/median.h"

enum { SLACK_NS = 50000 }; /* the ends of one collective lie some microseconds apart */

/* Only some collectives end together: the root of a broadcast may be done before the others have begun. */
static bool ends_together(const struct match *match, bool barriers_only) {
    enum collective_kind kind = match->is_timed ? match->arrivals[0]->kind : COLLECTIVE_UNKNOWN;
    return collective_is_barrier(kind) || (!barriers_only && collective_is_point_to_point(kind));
}

/* Sets each member's clock against the first member's. Returns whether any collective could be compared. */
static bool compare_members(struct matching *matching, struct comm_group *comm_group, bool barriers_only) {
    int64_t *values = matching->values.items;
    for (size_t member = 0; member < comm_group->members.count; member++) {
        size_t count = 0;
        array_each(match, &comm_group->matches) {
            if (ends_together(match, barriers_only))
                values[count++] = match->arrivals[member]->end_ns - match->arrivals[0]->end_ns;
        }
        int64_t offset_ns = lower_median(values, count);
        comm_group->members.items[member].clock =
            (struct clock_summary){offset_ns, median_distance(values, count, offset_ns)};
    }
    return comm_group->members.items[0].clock.offset_ns != UNKNOWN;
}

static bool overlaps(const struct match *match) {
    int64_t last_start_ns = INT64_MIN, first_end_ns = INT64_MAX;
    for (size_t i = 0; i < match_size(match); i++) {
        int64_t offset_ns = match->comm_group->members.items[i].clock.offset_ns;
        last_start_ns = MAX(last_start_ns, match->arrivals[i]->start_ns - offset_ns);
        first_end_ns = MIN(first_end_ns, match->arrivals[i]->end_ns - offset_ns);
    }
    return last_start_ns - SLACK_NS <= first_end_ns;
}

/* Matching by order fails if the recordings began at different collectives, or only some ranks take part in each. */
static bool order_fits_times(const struct comm_group *comm_group) {
    size_t timed = 0, apart = 0;
    array_each(match, &comm_group->matches) {
        timed += match->is_timed;
        apart += match->is_timed && !overlaps(match);
    }
    return 4 * apart <= timed;
}

static bool counts_agree(const struct comm_group *comm_group) {
    return !array_find(member, &comm_group->members,
                       member->series->issued != comm_group->members.items[0].series->issued);
}

/* A rank has two processes after a restart, or with a file for each cycle of a profiler. Order cannot then tell which
 * of them took part. The processes of one rank are adjacent in the list. */
static bool repeats_rank(const struct comm_group *comm_group) {
    const struct process_summary *last = NULL;
    array_each(member, &comm_group->members) {
        const struct process_summary *process = member->process;
        if (last && last != process && process->rank != UNKNOWN && last->rank == process->rank)
            return true;
        last = process;
    }
    return false;
}

static void reject_order(struct matching *matching, struct comm_group *comm_group) {
    array_each(match, &comm_group->matches) {
        comm_group->has_order_mismatch |= match->is_timed;
        match->is_timed = false;
    }
    matching->has_order_mismatch |= comm_group->has_order_mismatch;
}

/* Processes with known clock offsets form a union-find tree, with the first of them at its root. */
struct clock_node {
    uint32_t parent;
    struct clock_summary clock; /* against the parent's */
    bool is_known;
};

static struct clock_summary add_clocks(struct clock_summary clock, struct clock_summary more, int sign) {
    accumulate(&clock.offset_ns, sign * more.offset_ns);
    accumulate(&clock.error_ns, more.error_ns);
    return clock;
}

/* Makes the process a child of its root. */
static struct clock_node root_of(struct clock_node *nodes, uint32_t process) {
    struct clock_node *own = &nodes[process];
    while (nodes[own->parent].parent != own->parent) {
        own->clock = add_clocks(own->clock, nodes[own->parent].clock, 1);
        own->parent = nodes[own->parent].parent;
    }
    return *own;
}

static void join_clocks(struct clock_node *nodes, const struct comm_group *comm_group) {
    uint32_t first = comm_group->members.items[0].process->index;
    array_each(member, &comm_group->members) {
        uint32_t process = member->process->index;
        struct clock_node a = root_of(nodes, first), b = root_of(nodes, process);
        struct clock_summary between = add_clocks(add_clocks(member->clock, a.clock, 1), b.clock, -1);
        if (a.parent < b.parent)
            nodes[b.parent] = (struct clock_node){a.parent, between, true};
        if (b.parent < a.parent)
            nodes[a.parent] = (struct clock_node){b.parent, {-between.offset_ns, between.error_ns}, true};
        nodes[first].is_known |= process != first;
        nodes[process].is_known |= process != first;
    }
}

static void compare_groups(struct matching *matching, struct clock_node *nodes, bool barriers_only, bool by_order) {
    array_each(comm_group, &matching->comm_groups) {
        const struct group_member *first = &comm_group->members.items[0];
        if (first->series->by_order != by_order || first->clock.offset_ns != UNKNOWN ||
            (barriers_only && comm_group->has_subgroup))
            continue;
        bool is_compared = compare_members(matching, comm_group, barriers_only);
        if (by_order && (repeats_rank(comm_group) ||
                         (is_compared ? !order_fits_times(comm_group) : !barriers_only && !counts_agree(comm_group))))
            reject_order(matching, comm_group);
        else if (is_compared)
            join_clocks(nodes, comm_group);
    }
}

/* Barrier collectives are compared first, and of those the ones with sequence numbers, since matching by order can be a
 * whole step out. Sends, receives and groups that have a subgroup only join the clocks that are still apart. */
void clocks_estimate(struct matching *matching, const struct summary *summary) {
    struct clock_node *nodes = xcalloc(summary->processes.count + 1, sizeof *nodes);
    for (uint32_t i = 0; i < summary->processes.count; i++)
        nodes[i].parent = i;
    for (int barriers_only = true; barriers_only >= false; barriers_only--) {
        compare_groups(matching, nodes, barriers_only, false);
        compare_groups(matching, nodes, barriers_only, true);
    }
    matching->clocks = arena_alloc(&matching->arena, (summary->processes.count + 1) * sizeof *matching->clocks);
    for (uint32_t i = 0; i < summary->processes.count; i++)
        matching->clocks[i] = nodes[i].is_known ? root_of(nodes, i).clock : (struct clock_summary){UNKNOWN, UNKNOWN};
    free(nodes);
}
