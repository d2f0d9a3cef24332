/* Groups segments into runs: the processes that work together. docs/trace-format.md gives the rules. Grouping n
 * segments takes O(n log n). */
#ifndef ZERNEL_RUNS_RUNS_H
#define ZERNEL_RUNS_RUNS_H

#include "identity.h"

struct run_info {
    struct run_member *leader; /* the recording that stands for it: rank 0, or else the first that worked */
    size_t processes;
    int64_t last_seen_ns;
    bool is_running;
    bool has_live_ancestor; /* one that is being recorded, whose run it joins if that launches again */
    uint64_t communicator;  /* the largest of one of its processes */
    bool has_subgroups;     /* they differ in that */
};

/* One segment. The caller sets the first two fields, and may make this the start of a larger struct. */
struct run_member {
    struct identity identity;
    int64_t modified_ns; /* of its file */

    struct run_info *run;
    struct run_member *recording; /* the newest segment of its recording; only that has the fields below */
    struct run_member *group;     /* the same for those that work together as equals */
    struct run_member *team;      /* the same for those that more than a family or an ancestor joins */
    struct run_member *owner;     /* the process whose helper it is, or NULL; a run is a group and its helpers */
    bool is_launcher;             /* it started others, and did no work of its own */

    bool is_marked; /* for the caller, and runs_mark_helpers */

    /* For the grouping itself. */
    bool has_inherited_rank, is_running;
    struct run_member *root;
    struct run_info own_run;
};

/* Sorts the list by recording and segment, and fills in its members. A process that cannot be seen from here counts
 * as running until it has been silent for so long. False if memory ran out. */
bool runs_find(struct run_member **members, size_t count, int64_t heartbeat_timeout_ns);

/* Spreads `is_marked` from each `group` that has it to all of that group, and on to their helpers. */
void runs_mark_helpers(struct run_member **members, size_t count);

static inline bool run_has_worked(const struct run_info *run) {
    return run->leader->identity.worked_ns;
}

static inline bool run_is_over(const struct run_info *run) {
    return !run->is_running && !run->has_live_ancestor;
}

static inline bool run_was_killed(const struct run_info *run) {
    return !run->is_running && !run->leader->identity.has_ended;
}

/* Whether it is more than a process that counted the GPUs: it worked, or died before it could. */
static inline bool run_is_job(const struct run_info *run) {
    return run_has_worked(run) || (run_was_killed(run) && !run->leader->is_launcher);
}

/* Orders runs by when they ended. One that still runs, or that never worked, goes by when it began. */
int run_compare(const struct run_info *a, const struct run_info *b);

#endif
