/* Intervals of time, and sets of them. An interval includes its start and not its end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct interval {
    int64_t start_ns, end_ns;
};

#define ALL_TIME ((struct interval){0, INT64_MAX})

static inline bool interval_holds(struct interval interval, int64_t time_ns) {
    return interval.start_ns <= time_ns && time_ns < interval.end_ns;
}

/* The intervals are in order, and neither overlap nor touch. A zeroed set is empty. Each look-up is O(log n). */
typedef ARRAY(struct interval) interval_set;

/* Merges the interval with all that end at or after its start, so add intervals in order of their ends. */
void interval_set_add(interval_set *set, struct interval interval);

void interval_set_intersect(interval_set *set, const interval_set *other);

/* Returns the first interval that ends after this time, or NULL. */
const struct interval *interval_set_next(const interval_set *set, int64_t time_ns);

/* Returns the interval that holds this time, or NULL. */
const struct interval *interval_set_at(const interval_set *set, int64_t time_ns);

/* Whether a single interval of the set holds all of this time. */
bool interval_set_covers(const interval_set *set, int64_t start_ns, int64_t end_ns);

/* Returns how much of an interval the set holds. */
int64_t interval_set_overlap(const interval_set *set, struct interval interval);

/* Returns the time from the first start to the last end. The set must not be empty. */
static inline struct interval interval_set_bounds(const interval_set *set) {
    return (struct interval){set->items->start_ns, array_last(set)->end_ns};
}
