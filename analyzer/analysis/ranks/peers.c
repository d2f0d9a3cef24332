#include "analysis/ranks/peers.h"

#include <math.h>

#include "base/median.h"

static const double MIN_SIMILARITY = 0.8;       /* the cosine between two mixes of one role */
static const double MIN_DEVIATION_SHARE = 0.05; /* of the role's step for a time, and of its median for anything else */
static const double MIN_MEDIAN_DISTANCES =
    5; /* median distances from the median: about 3.4 sigma, if timelines are normal */

enum {
    MIN_PEERS = 3,            /* if only two timelines differ, neither is the outlier */
    MAX_COMPARED_ROLES = 256, /* a timeline is compared with no more roles than this */
};

static double dot(const struct kernel_mix *a, const struct kernel_mix *b) {
    double sum = 0;
    for (int i = 0; i < MIX_CELLS; i++)
        sum += (double)a->cells[i] * (double)b->cells[i];
    return sum;
}

static bool run_similar_kernels(const struct device_timeline *a, const struct device_timeline *b) {
    double norms = dot(&a->mix, &a->mix) * dot(&b->mix, &b->mix);
    return norms > 0 ? dot(&a->mix, &b->mix) >= MIN_SIMILARITY * sqrt(norms) : !memcmp(&a->mix, &b->mix, sizeof a->mix);
}

static void assign_roles(struct peers *peers, const struct summary *summary) {
    const struct device_timeline *first_of_role[MAX_COMPARED_ROLES];
    size_t compared_roles = 0;
    array_each(timeline, &summary->timing.timelines) {
        size_t role = 0;
        while (role < compared_roles && !run_similar_kernels(first_of_role[role], timeline))
            role++;
        if (role == compared_roles) {
            role = peers->roles.count;
            array_push(&peers->roles, (struct peer_role){.per_step = true});
            if (compared_roles < MAX_COMPARED_ROLES)
                first_of_role[compared_roles++] = timeline;
        }
        peers->roles.items[role].timelines++;
        peers->roles.items[role].per_step &= timeline->groups.count > 0;
        array_push(&peers->list, (struct peer){timeline, .role = role});
    }
}

static void measure_time(struct peer *peer, bool per_step) {
    const struct step_group *group = per_step ? timeline_main_group(peer->timeline) : NULL;
    const struct time_breakdown *breakdown = group ? &group->device : &peer->timeline->whole;
    int64_t *values = peer->values;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        values[measure] = UNKNOWN;
    if (peer->timeline->device == UNKNOWN) {
        values[MEASURE_TIME] = group ? step_group_mean_ns(group) : UNKNOWN;
        return;
    }
    values[MEASURE_TIME] = breakdown_sum(breakdown, ALL_CATEGORIES);
    values[MEASURE_COMPUTE] = breakdown->category_ns[BUSY_COMPUTE];
    values[MEASURE_IDLE] = breakdown_sum(breakdown, IDLE_CATEGORIES);
    values[MEASURE_COMM] = breakdown->category_ns[BUSY_COMMUNICATION];
    values[MEASURE_OPS] = breakdown->launches;
}

/* The peers and the pools are both still in the order of their processes. */
static void measure_memory(struct peers *peers, const struct summary *summary) {
    struct peer *list = peers->list.items;
    size_t first = 0;
    array_each(pool, &summary->memory) {
        while (first < peers->list.count && list[first].timeline->process->index < pool->process->index)
            first++;
        for (size_t i = first; i < peers->list.count && list[i].timeline->process == pool->process; i++) {
            int64_t device = list[i].timeline->device;
            if (pool->kind != POOL_PINNED && (device == pool->device || device == UNKNOWN))
                list[i].values[MEASURE_MEMORY] = MAX(list[i].values[MEASURE_MEMORY], pool->peak_bytes);
        }
    }
}

/* Measures the spread of one measure over a role's members, and marks those that lie far from its median. */
static void find_outliers(struct peer *members, struct peer_role *role, enum measure measure) {
    struct spread *spread = &role->spreads[measure];
    *spread = (struct spread){UNKNOWN, UNKNOWN, UNKNOWN, NULL, NULL};
    ARRAY(int64_t) values = {0};
    for (const struct peer *peer = members; peer < members + role->timelines; peer++) {
        int64_t value = peer->values[measure];
        if (value == UNKNOWN)
            continue;
        if (!values.count || value < spread->min)
            spread->min = value, spread->least = peer->timeline;
        if (value > spread->max)
            spread->max = value, spread->most = peer->timeline;
        array_push(&values, value);
    }
    spread->median = lower_median(values.items, values.count);
    array_each(value, &values) {
        *value = llabs(*value - spread->median);
    }
    double usual_distance = (double)upper_median(values.items, values.count);
    double base = (double)MAX(role->spreads[measure < MEASURE_OPS ? MEASURE_TIME : measure].median, 1);

    for (struct peer *peer = members; values.count >= MIN_PEERS && peer < members + role->timelines; peer++) {
        double distance = peer->values[measure] == UNKNOWN ? 0 : (double)llabs(peer->values[measure] - spread->median);
        if (distance > MIN_MEDIAN_DISTANCES * usual_distance && distance > MIN_DEVIATION_SHARE * base) {
            peer->outlier_measures |= 1U << measure;
            peer->deviation = MAX(peer->deviation, distance / base);
        }
    }
    array_free(&values);
}

static int by_role(const void *left, const void *right) {
    const struct peer *a = left, *b = right;
    return COMPARE(a->role, b->role) ?: COMPARE(a->timeline, b->timeline);
}

static int largest_deviation_first(const void *left, const void *right) {
    const struct peer *a = left, *b = right;
    return COMPARE(b->deviation, a->deviation) ?: COMPARE(a->timeline, b->timeline);
}

struct peers peers_compare(const struct summary *summary) {
    struct peers peers = {0};
    assign_roles(&peers, summary);
    array_each(peer, &peers.list) {
        measure_time(peer, peers.roles.items[peer->role].per_step);
    }
    measure_memory(&peers, summary);

    array_sort(&peers.list, by_role);
    struct peer *members = peers.list.items;
    array_each(role, &peers.roles) {
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            find_outliers(members, role, measure);
        members += role->timelines;
    }
    array_sort(&peers.list, largest_deviation_first);
    return peers;
}

void peers_free(struct peers *peers) {
    array_free(&peers->list);
    array_free(&peers->roles);
}
