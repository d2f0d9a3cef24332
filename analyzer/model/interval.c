#include "model/interval.h"

#include "base/numbers.h"
#include "base/time_sort.h"

void interval_set_add(interval_set *set, struct interval interval) {
    if (interval.start_ns >= interval.end_ns)
        return;
    for (; set->count && array_last(set)->end_ns >= interval.start_ns; set->count--)
        interval = (struct interval){MIN(interval.start_ns, array_last(set)->start_ns),
                                     MAX(interval.end_ns, array_last(set)->end_ns)};
    array_push(set, interval);
}

void interval_set_intersect(interval_set *set, const interval_set *other) {
    interval_set both = {0};
    for (size_t i = 0, j = 0; i < set->count && j < other->count;) {
        struct interval a = set->items[i], b = other->items[j];
        interval_set_add(&both, (struct interval){MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns)});
        *(a.end_ns < b.end_ns ? &i : &j) += 1;
    }
    array_free(set);
    *set = both;
}

const struct interval *interval_set_next(const interval_set *set, int64_t time_ns) {
    size_t ended = array_count_until(set, end_ns, time_ns);
    return ended < set->count ? &set->items[ended] : NULL;
}

const struct interval *interval_set_at(const interval_set *set, int64_t time_ns) {
    const struct interval *next = interval_set_next(set, time_ns);
    return next && next->start_ns <= time_ns ? next : NULL;
}

bool interval_set_covers(const interval_set *set, int64_t start_ns, int64_t end_ns) {
    const struct interval *item = interval_set_at(set, start_ns);
    return item && end_ns <= item->end_ns;
}

int64_t interval_set_overlap(const interval_set *set, struct interval interval) {
    int64_t overlap_ns = 0;
    const struct interval *item = interval_set_next(set, interval.start_ns);
    for (; item && item <= array_last(set) && item->start_ns < interval.end_ns; item++)
        overlap_ns += MIN(item->end_ns, interval.end_ns) - MAX(item->start_ns, interval.start_ns);
    return overlap_ns;
}
