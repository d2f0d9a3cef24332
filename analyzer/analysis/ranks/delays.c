#include "analysis/ranks/delays.h"

#include <math.h>

#include "base/alloc.h"
#include "base/median.h"

static const double MIN_DELAY_SHARE = 0.01; /* of the work before it; less is jitter, which every collective has */

/* A record's first arrival is not steady, since its prior work may be all of start-up. */
bool match_is_steady(const struct match *match) {
    for (size_t i = 0; match->is_timed && i < match_size(match); i++) {
        const struct rank_record *record = &match_process(match, i)->record;
        const struct arrival *arrival = match->arrivals[i];
        if (arrival == record->arrivals.items || arrival->flags & ARRIVAL_WARM_UP ||
            (!arrival->step && record->ending.step_ns != UNKNOWN))
            return false;
    }
    return match->is_timed;
}

/* Stages of a pipeline, or different programs, are not meant to take the same time. */
static bool are_peers(const struct match *match) {
    const char *program = match_process(match, 0)->program ?: "";
    if (match_size(match) == 2 && collective_is_point_to_point(match->arrivals[0]->kind))
        return false;
    for (size_t i = 1; i < match_size(match); i++)
        if (match->arrivals[i][-1].kind != match->arrivals[0][-1].kind ||
            strcmp(match_process(match, i)->program ?: "", program) != 0)
            return false;
    return true;
}

#define MEDIAN_OF(matching, match, median, expression)                     \
    ({                                                                     \
        for (size_t member_ = 0; member_ < match_size(match); member_++) { \
            const struct arrival *arrival = (match)->arrivals[member_];    \
            (matching)->values.items[member_] = (expression);              \
        }                                                                  \
        (double)median((matching)->values.items, match_size(match));       \
    })

/* With an even number of ranks, the medians are those of the quicker half. */
static void add_delays(const struct matching *matching, const struct match *match, struct excess *excesses,
                       delay_list *delays) {
    double own_ns = MEDIAN_OF(matching, match, lower_median, arrival->busy_ns + arrival->idle_ns);
    double busy_ns = MEDIAN_OF(matching, match, lower_median, arrival->busy_ns);
    double blocks = MEDIAN_OF(matching, match, lower_median, arrival->blocks);
    double duration_ns = MEDIAN_OF(matching, match, upper_median, arrival_ns(arrival));
    for (size_t i = 0; i < match_size(match); i++) {
        const struct arrival *arrival = match->arrivals[i];
        struct excess *excess = &excesses[match_member(match, i)];
        excess->own_ns += (double)(arrival->busy_ns + arrival->idle_ns) - own_ns;
        excess->busy_ns += (double)arrival->busy_ns - busy_ns;
        excess->usual_busy_ns += busy_ns;
        excess->blocks += (double)arrival->blocks;
        excess->usual_blocks += blocks;
        if (!excess->longest_gap || arrival->gap_ns > excess->longest_gap->gap_ns)
            excess->longest_gap = arrival;

        double ns = MIN(excess->own_ns, duration_ns - (double)arrival_ns(arrival));
        bool is_late = ns > MIN_DELAY_SHARE * own_ns;
        if (is_late)
            array_push(delays, (struct delay){match, match_member(match, i), arrival, ns, .excess = *excess});
        /* Excess time that no collective has waited for yet is carried to the next one. */
        if (collective_is_barrier(arrival->kind) || excess->own_ns <= 2 * MAX(ns, 0))
            *excess = (struct excess){0};
        else if (is_late)
            *excess = (struct excess){.own_ns = excess->own_ns - ns,
                                      .busy_ns = excess->busy_ns * (1 - ns / excess->own_ns),
                                      .longest_gap = excess->longest_gap};
    }
}

delay_list delays_find(const struct matching *matching) {
    delay_list delays = {0};
    struct excess *excesses = xcalloc(matching->members.count + 1, sizeof *excesses);
    array_each(match, &matching->matches) {
        if (match_is_steady(match) && are_peers(match))
            add_delays(matching, match, excesses, &delays);
    }
    free(excesses);
    return delays;
}

/* The replay tracks how much sooner than measured each thing happens, so that it needs no common clock. */
struct time_saved {
    double work_ns;       /* of the member's own work */
    double collective_ns; /* of the end of its last collective */
    int64_t last_end_ns;  /* as measured */
};

/* A collective starts once the work before it is done, and the one before it has ended, unless the two overlapped. */
static double starts_sooner_by(const struct time_saved *saved, const struct arrival *arrival) {
    double ns = saved->work_ns + (double)arrival->queued_ns;
    int64_t since_last_ns = arrival->start_ns - saved->last_end_ns;
    return since_last_ns < 0 ? ns : MIN(ns, saved->collective_ns + (double)since_last_ns);
}

/* Only the exposed part of a collective delays a member's own work. */
static void replay_match(const struct match *match, struct time_saved *savings) {
    double sooner_ns = INFINITY;
    for (size_t i = 0; i < match_size(match); i++) {
        double wait_ns = (double)(arrival_ns(match->arrivals[i]) - match->transfer_ns);
        sooner_ns = MIN(sooner_ns, starts_sooner_by(&savings[match_member(match, i)], match->arrivals[i]) + wait_ns);
    }
    for (size_t i = 0; i < match_size(match); i++) {
        const struct arrival *arrival = match->arrivals[i];
        struct time_saved *saved = &savings[match_member(match, i)];
        if (arrival->exposed_ns)
            saved->work_ns = MIN(saved->work_ns + (double)arrival->exposed_ns, sooner_ns);
        saved->collective_ns = sooner_ns;
        saved->last_end_ns = arrival->end_ns;
    }
}

static double replay(const struct matching *matching, const delay_list *delays) {
    struct time_saved *savings = xcalloc(matching->members.count + 1, sizeof *savings);
    size_t next = 0, count = 0;
    array_each(match, &matching->matches) {
        for (; next < delays->count && delays->items[next].match == match; next++)
            savings[delays->items[next].member].work_ns += delays->items[next].is_removed ? delays->items[next].ns : 0;
        if (match->is_timed)
            replay_match(match, savings);
    }
    for (size_t i = 0; i < matching->members.count; i++)
        if (savings[i].last_end_ns)
            matching->values.items[count++] = (int64_t)MIN(savings[i].collective_ns, (double)EVENT_VALUE_MAX);
    free(savings);
    return count ? (double)lower_median(matching->values.items, count) : 0;
}

/* Replay also drops queueing time whose cause the records do not show, so a replay with no change is the baseline. */
double delays_replay(const struct matching *matching, const delay_list *delays) {
    return MAX(replay(matching, delays) - replay(matching, &(delay_list){0}), 0);
}
