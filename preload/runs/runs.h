/* Groups segments into runs: the processes that work together. docs/trace-format.md gives the rules. Grouping n
 * segments takes O(n log n). */
#ifndef ZERNEL_RUNS_RUNS_H
#define ZERNEL_RUNS_RUNS_H

#include "identity.h"

struct run_info {
    struct run_member *leader; /* represents the run: rank 0, or else the first that used a GPU */
    size_t processes;
    int64_t last_seen_ns;
    bool is_running;
    bool has_live_ancestor; /* a traced ancestor still runs, and may yet make this run part of its own */
    uint64_t communicator;  /* the largest communicator of one of its processes */
    bool has_subgroups;     /* its processes have different largest communicators */
};

/* One segment. The caller sets the first two fields, and may make this the start of a larger struct. */
struct run_member {
    struct identity identity;
    int64_t modified_ns; /* of its file */

    struct run_info *run;
    struct run_member *recording;    /* the newest segment of its recording; only that has the fields below */
    struct run_member *group;        /* identifies its group: the recordings that work together as equals */
    struct run_member *strict_group; /* the same, without the joins that rest only on a shared worker pool */
    struct run_member *owner;        /* the process whose helper it is, or NULL; a run is a group and its helpers */
    bool is_launcher;                /* it started other processes, and did no GPU work itself */

    bool is_marked; /* for the caller, and runs_mark_helpers */

    /* Only the grouping itself uses the rest. */
    bool has_inherited_rank, is_running;
    struct run_member *root;
    struct run_info own_run;
};

/* Sorts the list by recording and segment, and fills in its members. A process that is not visible from here counts as
 * running until it has written nothing for `heartbeat_timeout_ns`. Returns false if memory ran out. */
bool runs_find(struct run_member **members, size_t count, int64_t heartbeat_timeout_ns);

/* Spreads `is_marked` from each `group` that has it to all of that group, and on to their helpers. */
void runs_mark_helpers(struct run_member **members, size_t count);

static inline bool run_has_gpu_work(const struct run_info *run) {
    return run->leader->identity.gpu_work_ns;
}

static inline bool run_is_over(const struct run_info *run) {
    return !run->is_running && !run->has_live_ancestor;
}

static inline bool run_was_killed(const struct run_info *run) {
    return !run->is_running && !run->leader->identity.has_ended;
}

/* Whether the run is a job, and not a process that only counted the GPUs: it used a GPU, or died before it could. */
static inline bool run_is_job(const struct run_info *run) {
    return run_has_gpu_work(run) || (run_was_killed(run) && !run->leader->is_launcher);
}

/* Orders runs by when they ended. One that still runs, or that never used a GPU, is ordered by when it began. */
int run_compare(const struct run_info *a, const struct run_info *b);

#endif
