#include "grouping.h"

#include "../format/trace_chunk.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SKEW_NS (300 * INT64_C(1000000000)) /* the most by which the clocks of a job's hosts may differ */
#define ANY_TIME INT64_MAX

typedef identity_key key_function(const struct identity *identity);

/* A rule joins recordings into one group if they have the same key and their lifetimes overlap, directly or through
 * other recordings. */
struct join_rule {
    key_function *key;
    key_function *other_key; /* optional: a second key of the same kind */
    int64_t slack_ns;        /* the gap between lifetimes that still counts as an overlap */

    /* Optional, for a key that unrelated jobs can share. It gives a value that occurs only once in a job, such as a
     * rank. If two groups have the same value, two jobs are using the key, and the rule joins nothing. */
    key_function *unique;
};

/* A recording, under one of its keys. */
struct keyed_recording {
    identity_key key;
    int64_t started_ns;
    struct run_member *recording;
};

static identity_key combine(identity_key key, uint64_t more) {
    return key ? identity_key_add(key, &more, sizeof more) : 0;
}

static identity_key combine_text(identity_key key, const char *text) {
    return key ? identity_key_add(key, text, strlen(text)) : 0;
}

static identity_key declared_run(const struct identity *identity) {
    return identity->run;
}

static identity_key process(const struct identity *identity) {
    return combine(identity->process, identity->output);
}

static identity_key worker_pool(const struct identity *identity) {
    return combine(identity->worker_pool, identity->output);
}

static identity_key communicator(const struct identity *identity) {
    return identity->communicator;
}

static identity_key last_communicator(const struct identity *identity) {
    return identity->last_communicator;
}

static identity_key host(const struct identity *identity) {
    return identity_key_add(0, identity->host, strlen(identity->host));
}

static identity_key rank(const struct identity *identity) {
    return (uint64_t)identity->rank + 1;
}

/* Ranks that a shell starts by hand have a world size, but may have no job id. */
static identity_key sized_job(const struct identity *identity) {
    bool is_rank = identity->rank >= 0 && identity->world_size > 1;
    return is_rank ? identity_key_add(identity->job, &identity->world_size, sizeof identity->world_size) : 0;
}

static identity_key job(const struct identity *identity) {
    return sized_job(identity) ?: combine(identity->job, identity->output);
}

static identity_key job_and_parent(const struct identity *identity) {
    return identity->ancestry[1] ? combine(job(identity), identity->ancestry[1]) : 0;
}

static identity_key job_and_host(const struct identity *identity) {
    return combine_text(job(identity), identity->host);
}

static identity_key job_and_program(const struct identity *identity) {
    return combine_text(job(identity), identity->program);
}

static const struct join_rule CERTAIN_RULES[] = {
    {declared_run, .slack_ns = ANY_TIME},
    {process, .slack_ns = ANY_TIME},
    {communicator, .other_key = last_communicator},
};

/* The ranks of one job share a worker pool, but so do the trials of a sweep. */
static const struct join_rule WORKER_POOL_RULE = {.key = worker_pool};

/* The narrowest rule goes first, so that it can join what a wider one finds ambiguous. The last two are for a run that
 * was shorter than the difference between its hosts' clocks. */
static const struct join_rule LIKELY_RULES[] = {
    {job_and_parent, .unique = rank},
    {job_and_host, .unique = rank},
    {job_and_program, .unique = rank},
    {job, .unique = rank},
    {communicator, .slack_ns = MAX_SKEW_NS, .unique = host},
    {sized_job, .slack_ns = MAX_SKEW_NS, .unique = rank},
};

/* Groups are the sets of a union-find. */
static struct run_member *group_of(struct run_member *recording) {
    while (recording->group != recording)
        recording = recording->group = recording->group->group;
    return recording;
}

static int compare_entries(const void *left, const void *right) {
    const struct keyed_recording *a = left, *b = right;
    return ORDER(a->key, b->key) ?: ORDER(a->started_ns, b->started_ns);
}

/* All the ranks of a job first make the same communicator of the whole job, so two such communicators mean two jobs.
 * This overwrites the entries' keys. */
static bool can_be_one_job(struct keyed_recording *entries, size_t count, key_function *unique) {
    uint64_t world = 0;
    for (size_t i = 0; i < count; i++) {
        const struct identity *identity = &entries[i].recording->identity;
        entries[i].key = unique(identity);
        if (!identity->communicator || identity->communicator_size != identity->world_size)
            continue;
        if (world && world != identity->communicator)
            return false;
        world = identity->communicator;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 1; i < count; i++)
        if (entries[i].key && entries[i].key == entries[i - 1].key &&
            group_of(entries[i].recording) != group_of(entries[i - 1].recording))
            return false;
    return true;
}

static void join_overlapping(const struct join_rule *join_rule, struct keyed_recording *entries, size_t count) {
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        int64_t until_ns = entries[first].recording->identity.last_seen_ns;
        for (; end < count && entries[end].key == entries[first].key &&
               entries[end].started_ns - join_rule->slack_ns <= until_ns;
             end++)
            until_ns = MAX(until_ns, entries[end].recording->identity.last_seen_ns);
        if (join_rule->unique && !can_be_one_job(entries + first, end - first, join_rule->unique))
            continue;
        struct run_member *group = group_of(entries[first].recording);
        for (size_t i = first + 1; i < end; i++)
            group_of(entries[i].recording)->group = group;
    }
}

enum scope { WORKING_RANKS, ALL_RANKS, EVERYONE };

static bool is_in_scope(const struct run_member *recording, enum scope scope) {
    bool is_rank = !recording->is_launcher && !recording->has_inherited_rank;
    return scope == EVERYONE || (is_rank && (scope == ALL_RANKS || recording->identity.gpu_work_ns));
}

static void add_entry(struct keyed_recording *entries, size_t *count, identity_key key, struct run_member *recording) {
    if (key)
        entries[(*count)++] = (struct keyed_recording){key, recording->identity.started_ns, recording};
}

static void apply(const struct join_rule *join_rule, enum scope scope, struct run_member **recordings, size_t count,
                  struct keyed_recording *entries) {
    size_t entry_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct identity *identity = &recordings[i]->identity;
        if (!is_in_scope(recordings[i], scope))
            continue;
        add_entry(entries, &entry_count, join_rule->key(identity), recordings[i]);
        add_entry(entries, &entry_count, join_rule->other_key ? join_rule->other_key(identity) : 0, recordings[i]);
    }
    join_overlapping(join_rule, entries, entry_count);
}

/* Finds the last recording of the process with this key that began before the descendant was last seen. Returns NULL if
 * that process had ended before the descendant began. */
static struct run_member *find_ancestor(const struct keyed_recording *entries, size_t count, identity_key key,
                                        const struct identity *descendant) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_entries(&entries[middle], &(struct keyed_recording){key, .started_ns = descendant->last_seen_ns}) <=
            0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || entries[low - 1].key != key)
        return NULL;
    const struct identity *ancestor = &entries[low - 1].recording->identity;
    int64_t lag_ns = ancestor->has_ended ? 0 : 2 * TRACE_HEARTBEAT_NS;
    return descendant->started_ns - lag_ns <= ancestor->last_seen_ns ? entries[low - 1].recording : NULL;
}

/* A program that only starts jobs and waits for them does not own them. */
static bool owns(const struct identity *ancestor, const struct identity *descendant) {
    return ancestor->output == descendant->output &&
           (ancestor->gpu_work_ns >= descendant->started_ns || ancestor->own_worker_pool == descendant->worker_pool ||
            descendant->has_opened_ipc);
}

static void find_owners(struct run_member **recordings, size_t count, struct keyed_recording *entries) {
    size_t entry_count = 0;
    for (size_t i = 0; i < count; i++) {
        recordings[i]->is_launcher = recordings[i]->identity.is_torchrun;
        add_entry(entries, &entry_count, recordings[i]->identity.ancestry[0], recordings[i]);
    }
    qsort(entries, entry_count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        struct run_member *recording = recordings[i];
        const struct identity *identity = &recording->identity;
        for (int up = 1; up < MAX_ANCESTRY && !recording->owner; up++) {
            struct run_member *ancestor = find_ancestor(entries, entry_count, identity->ancestry[up], identity);
            if (ancestor && !ancestor->identity.gpu_work_ns) {
                ancestor->is_launcher = true;
            } else if (ancestor) {
                recording->has_inherited_rank |=
                    sized_job(identity) == sized_job(&ancestor->identity) && identity->rank == ancestor->identity.rank;
                recording->owner = owns(&ancestor->identity, identity) ? ancestor : NULL;
            }
        }
    }
}

static void find_groups(struct run_member **recordings, size_t count, struct keyed_recording *entries,
                        bool joins_worker_pools) {
    for (size_t i = 0; i < count; i++)
        recordings[i]->group = recordings[i];
    if (joins_worker_pools)
        apply(&WORKER_POOL_RULE, EVERYONE, recordings, count, entries);
    for (size_t i = 0; i < sizeof CERTAIN_RULES / sizeof *CERTAIN_RULES; i++)
        apply(&CERTAIN_RULES[i], EVERYONE, recordings, count, entries);
    /* Ranks that used a GPU are grouped first. A process that only counted the GPUs may have the same rank as one of
     * them, and must not make the job ambiguous. */
    for (enum scope scope = WORKING_RANKS; scope <= ALL_RANKS; scope++)
        for (size_t i = 0; i < sizeof LIKELY_RULES / sizeof *LIKELY_RULES; i++)
            apply(&LIKELY_RULES[i], scope, recordings, count, entries);
    for (size_t i = 0; i < count; i++)
        recordings[i]->group = group_of(recordings[i]);
}

bool grouping_find_groups(struct run_member **recordings, size_t count) {
    struct keyed_recording *entries = calloc(2 * count, sizeof *entries);
    if (!entries)
        return false;
    find_owners(recordings, count, entries);
    find_groups(recordings, count, entries, false);
    for (size_t i = 0; i < count; i++)
        recordings[i]->strict_group = recordings[i]->group;
    find_groups(recordings, count, entries, true);
    free(entries);
    return true;
}
