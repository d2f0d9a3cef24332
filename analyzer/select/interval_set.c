#include "select/interval_set.h"

#include "base/numbers.h"

void interval_set_add(interval_set *set, struct interval interval) {
    if (interval.start_ns >= interval.end_ns)
        return;
    for (; set->count && array_last(set)->end_ns >= interval.start_ns; set->count--)
        interval.start_ns = MIN(interval.start_ns, array_last(set)->start_ns);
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

static int compare_time(const void *time, const void *item) {
    int64_t time_ns = *(const int64_t *)time;
    const struct interval *interval = item;
    return time_ns < interval->start_ns ? -1 : time_ns >= interval->end_ns;
}

const struct interval *interval_set_at(const interval_set *set, int64_t time_ns) {
    return set->count ? bsearch(&time_ns, set->items, set->count, sizeof *set->items, compare_time) : NULL;
}

bool interval_set_covers(const interval_set *set, int64_t start_ns, int64_t end_ns) {
    const struct interval *item = interval_set_at(set, start_ns);
    return item && end_ns <= item->end_ns;
}

int64_t interval_set_overlap(const interval_set *set, struct interval interval) {
    size_t first = 0;
    for (size_t end = set->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (set->items[middle].end_ns <= interval.start_ns)
            first = middle + 1;
        else
            end = middle;
    }
    int64_t overlap_ns = 0;
    for (size_t i = first; i < set->count && set->items[i].start_ns < interval.end_ns; i++)
        overlap_ns += MIN(set->items[i].end_ns, interval.end_ns) - MAX(set->items[i].start_ns, interval.start_ns);
    return overlap_ns;
}
