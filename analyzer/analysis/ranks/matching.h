/* Matches the ranks' parts in each collective, from the processes' records alone. Nothing here compares one rank's
 * times with another's until the offset of their clocks is known. Time and memory are linear in the number of
 * arrivals. */
#pragma once

#include "analysis/summary.h"

/* How far a clock is ahead of another. */
struct clock_summary {
    int64_t offset_ns, error_ns; /* or UNKNOWN */
};

/* A device of a process. It may be a member of several groups. */
struct member {
    const struct process_summary *process;
    int32_t device; /* + 1, or 0 if unknown */
};

/* A member's part in one group. `member` indexes the matching's members. */
struct group_member {
    uint32_t member;
    const struct process_summary *process;
    const struct collective_series *series;
    struct clock_summary clock;             /* against the group's first member */
    ARRAY(const struct arrival *) arrivals; /* a subgroup borrows those of its group */
    int64_t first_timed, last_timed;        /* the range of its timed sequence numbers, or 0 */
};

/* The members that share one series of collectives. */
struct comm_group {
    ARRAY(struct group_member) members; /* in the order of the processes */
    struct {
        struct match *items;
        size_t count;
    } matches; /* its part of the matching's list, until that is sorted */
    bool lacks_members;
    bool has_subgroup; /* some members lack times, so its matches are timed in a subgroup without them */
    bool is_subgroup;
    bool has_order_mismatch; /* it was matched by order, and the times did not agree */
};

/* One collective. Its arrivals are in the order of its group's members, and NULL where a record does not have it. */
struct match {
    struct comm_group *comm_group;
    const struct arrival **arrivals;
    int64_t sequence;
    bool is_timed;       /* all arrivals are there, of one kind, and have times that fit together */
    int64_t transfer_ns; /* the shortest of their durations: the last to arrive waits for nobody */
    int64_t end_ns;      /* on a common clock, once that is known */
};

/* A group has no more matches than one of its members has arrivals. */
struct matching {
    struct arena arena;
    ARRAY(struct member) members;
    ARRAY(struct comm_group) comm_groups;
    ARRAY(struct match) matches;  /* in the order that they ended, those with no times last */
    struct clock_summary *clocks; /* by process, against the lowest rank that collectives link it to */
    ARRAY(int64_t) values;        /* scratch, with room for any group's members or matches */
    bool has_order_mismatch;
};

/* Fills in a zeroed matching, which points into the summary. */
void matching_make(struct matching *matching, const struct summary *summary);
void matching_free(struct matching *matching);

/* A part of matching_make, before the matches are sorted. It sets the clocks of members and processes. Matches that
 * were made by order alone lose their times if no clock offset makes them overlap. */
void clocks_estimate(struct matching *matching, const struct summary *summary);

static inline size_t match_size(const struct match *match) {
    return match->comm_group->members.count;
}

static inline uint32_t match_member(const struct match *match, size_t member) {
    return match->comm_group->members.items[member].member;
}

static inline const struct process_summary *match_process(const struct match *match, size_t member) {
    return match->comm_group->members.items[member].process;
}

static inline int64_t arrival_ns(const struct arrival *arrival) {
    return arrival->end_ns - arrival->start_ns;
}

/* Whether no rank can finish it before all have arrived, so that all finish together. */
static inline bool collective_is_barrier(enum collective_kind kind) {
    return kind == COLLECTIVE_ALL_REDUCE || kind == COLLECTIVE_ALL_GATHER || kind == COLLECTIVE_REDUCE_SCATTER ||
           kind == COLLECTIVE_ALL_TO_ALL;
}
