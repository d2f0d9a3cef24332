/* Finds the ranks whose own time made them late for a collective, and what the job would save without that.
 *
 * A rank's own time is what its device spent working or idle, outside collectives. So a rank that is late only because
 * it waited for another, in some other group, is not at fault. Warm-up is left out. */
#pragma once

#include "analysis/ranks/matching.h"

/* A member's own time since it last caught up with its peers, against their median. Doubles cannot overflow. */
struct excess {
    double own_ns, busy_ns; /* beyond the median */
    double usual_busy_ns, blocks, usual_blocks;
    const struct arrival *longest_gap;
};

/* How long the median rank waited for a member, as far as that member's excess accounts for it. */
struct delay {
    const struct match *match;
    uint32_t member;
    const struct arrival *arrival;
    double ns;
    struct excess excess;
    bool is_removed; /* for the replay */
};

typedef ARRAY(struct delay) delay_list;

bool match_is_steady(const struct match *match);

/* Returns the delays in the order of the matches, and then of their members. */
delay_list delays_find(const struct matching *matching);

/* Replays all ranks together, with the chosen delays removed. Returns how much sooner the median rank is done. */
double delays_replay(const struct matching *matching, const delay_list *delays);
