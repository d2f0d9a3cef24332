#include "runs.h"

#include "grouping.h"
#include "pids.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

/* Of two copies of a segment the later sorts last, since one that was taken while the job ran is incomplete. */
static int compare_segments(const void *left, const void *right) {
    const struct identity *a = &(*(struct run_member *const *)left)->identity;
    const struct identity *b = &(*(struct run_member *const *)right)->identity;
    return identity_compare_recordings(a, b)
               ?: ORDER(a->segment, b->segment) ?: ORDER(a->last_seen_ns, b->last_seen_ns);
}

/* Lists the newest segment of each recording, and returns how many those are. */
static size_t find_recordings(struct run_member **members, size_t count, struct run_member **recordings) {
    qsort(members, count, sizeof(struct run_member *), compare_segments);
    size_t found = 0;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && !identity_compare_recordings(&members[first]->identity, &members[end]->identity))
            end++;
        struct run_member *newest = recordings[found++] = members[end - 1];
        for (size_t i = first; i < end; i++) {
            members[i]->recording = newest;
            newest->modified_ns = MAX(newest->modified_ns, members[i]->modified_ns);
        }
    }
    return found;
}

static struct run_member *root_of(struct run_member *member) {
    while (member->root != member)
        member = member->root = member->root->root;
    return member;
}

static void join_helpers(struct run_member **recordings, size_t count) {
    for (size_t i = 0; i < count; i++)
        recordings[i]->root = recordings[i]->group;
    for (size_t i = 0; i < count; i++) {
        struct run_member *owner = recordings[i]->owner ? root_of(recordings[i]->owner) : NULL;
        if (owner)
            root_of(recordings[i])->root = owner;
    }
}

/* A process that is visible in /proc is running however long ago it wrote, since it may be suspended. */
static bool is_running(const struct run_member *recording, identity_key pid_space, int64_t alive_since_ns) {
    const struct identity *identity = &recording->identity;
    if (identity->has_ended)
        return false;
    if (pid_space && identity->pid_space == pid_space)
        return pid_is_alive(identity->pid, identity->start_ticks);
    return MAX(recording->modified_ns, identity->last_seen_ns) >= alive_since_ns;
}

static bool is_better_leader(const struct run_member *a, const struct run_member *b) {
    return (ORDER(!a->identity.gpu_work_ns, !b->identity.gpu_work_ns)
                ?: ORDER(a->is_launcher, b->is_launcher)
                ?: ORDER(!!a->owner, !!b->owner) ?: ORDER((uint64_t)a->identity.rank, (uint64_t)b->identity.rank)) < 0;
}

static void describe_runs(struct run_member **recordings, size_t count, int64_t heartbeat_timeout_ns) {
    identity_key pid_space = identity_key_of(pid_space_read().text);
    int64_t alive_since_ns = time(NULL) * INT64_C(1000000000) - heartbeat_timeout_ns;
    for (size_t i = 0; i < count; i++) {
        struct run_member *recording = recordings[i];
        struct run_info *run = recording->run = &root_of(recording)->own_run;
        run->leader = !run->leader || is_better_leader(recording, run->leader) ? recording : run->leader;
        run->processes++;
        uint64_t communicator = recording->identity.communicator;
        run->communicator = run->communicator ?: communicator;
        run->has_subgroups |= communicator && communicator != run->communicator;
        run->last_seen_ns = MAX(run->last_seen_ns, recording->identity.last_seen_ns);
        recording->is_running = is_running(recording, pid_space, alive_since_ns);
        run->is_running |= recording->is_running;
    }
}

static int compare_keys(const void *left, const void *right) {
    return ORDER(*(const identity_key *)left, *(const identity_key *)right);
}

static bool find_live_ancestors(struct run_member **recordings, size_t count) {
    identity_key *live = calloc(count, sizeof *live);
    size_t live_count = 0;
    if (!live)
        return false;
    for (size_t i = 0; i < count; i++)
        if (recordings[i]->is_running && recordings[i]->identity.ancestry[0])
            live[live_count++] = recordings[i]->identity.ancestry[0];
    qsort(live, live_count, sizeof *live, compare_keys);
    for (size_t i = 0; i < count; i++)
        for (int up = 1; up < MAX_ANCESTRY; up++)
            if (bsearch(&recordings[i]->identity.ancestry[up], live, live_count, sizeof *live, compare_keys))
                recordings[i]->run->has_live_ancestor = true;
    free(live);
    return true;
}

bool runs_find(struct run_member **members, size_t count, int64_t heartbeat_timeout_ns) {
    if (!count)
        return true;
    struct run_member **recordings = calloc(count, sizeof(struct run_member *));
    size_t found = recordings ? find_recordings(members, count, recordings) : 0;
    bool ok = found && grouping_find_groups(recordings, found);
    if (ok) {
        join_helpers(recordings, found);
        describe_runs(recordings, found, heartbeat_timeout_ns);
        ok = find_live_ancestors(recordings, found);
        for (size_t i = 0; i < count; i++)
            members[i]->run = members[i]->recording->run;
    }
    free(recordings);
    return ok;
}

void runs_mark_helpers(struct run_member **members, size_t count) {
    /* Each round reaches at least one further generation. */
    bool has_spread = true;
    for (int round = 0; has_spread && round <= MAX_ANCESTRY; round++) {
        has_spread = false;
        for (size_t i = 0; i < count; i++) {
            struct run_member *recording = members[i]->recording;
            bool is_reached = recording->group->is_marked || (recording->owner && recording->owner->is_marked);
            has_spread |= is_reached && !recording->is_marked;
            recording->is_marked |= is_reached;
            recording->group->is_marked |= is_reached;
        }
    }
}

static int64_t time_of(const struct run_info *run) {
    return run->is_running || !run_has_gpu_work(run) ? run->leader->identity.started_ns : run->last_seen_ns;
}

int run_compare(const struct run_info *a, const struct run_info *b) {
    return ORDER(time_of(a), time_of(b)) ?: identity_compare_recordings(&a->leader->identity, &b->leader->identity);
}
