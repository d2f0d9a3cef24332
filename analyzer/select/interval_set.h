/* A set of times, as intervals in order that neither overlap nor touch. A zeroed set is empty. */
#pragma once

#include "base/array.h"
#include "model/interval.h"

typedef ARRAY(struct interval) interval_set;

/* Intervals must come in order of end. */
void interval_set_add(interval_set *set, struct interval interval);

void interval_set_intersect(interval_set *set, const interval_set *other);

/* The stretch that holds a time, or NULL. O(log n). */
const struct interval *interval_set_at(const interval_set *set, int64_t time_ns);

/* From the first start to the last end. The set must not be empty. */
static inline struct interval interval_set_bounds(const interval_set *set) {
    return (struct interval){set->items->start_ns, array_last(set)->end_ns};
}

/* Whether one stretch holds all of this. */
bool interval_set_covers(const interval_set *set, int64_t start_ns, int64_t end_ns);

/* How much of an interval the set holds. O(log n), and the stretches that it meets. */
int64_t interval_set_overlap(const interval_set *set, struct interval interval);
