#include "analysis/ranks/comparison.h"

#include "analysis/ranks/delays.h"
#include "base/median.h"

enum { FEW_STEPS = 3 };

static struct size_summary *size_row(struct rank_comparison *comparison, struct strtab *keys, int64_t kind,
                                     int64_t size, int64_t bucket_bytes) {
    struct size_total key = {kind, size, .bucket_bytes = bucket_bytes};
    uint32_t id = strtab_intern(keys, (const char *)&key, sizeof key);
    if (id > comparison->sizes.count)
        array_push(&comparison->sizes, (struct size_summary){.all = key});
    return &comparison->sizes.items[id - 1];
}

static void add_totals(struct rank_comparison *comparison, struct strtab *keys, const struct rank_record *record) {
    array_each(total, &record->sizes) {
        struct size_total *all = &size_row(comparison, keys, total->kind, total->size, total->bucket_bytes)->all;
        accumulate(&all->count, total->count);
        accumulate(&all->bytes, total->bytes);
        accumulate(&all->total_ns, total->total_ns);
        accumulate(&all->exposed_ns, total->exposed_ns);
    }
}

static void add_match(struct rank_comparison *comparison, struct strtab *keys, const struct match *match) {
    const struct collective_series *series = match->comm_group->members.items[0].series;
    struct waiter_summary *last = NULL;
    struct size_summary *row = NULL;
    int64_t least_wait_ns = INT64_MAX; /* of all but the last */
    for (size_t i = 0; i < match_size(match); i++) {
        const struct arrival *arrival = match->arrivals[i];
        struct waiter_summary *waiter = &comparison->waiters.items[match_member(match, i)];
        int64_t wait_ns = arrival_ns(arrival) - match->transfer_ns, bucket_bytes = size_bucket(arrival->bytes);
        waiter->matched++;
        accumulate(&waiter->wait_ns, wait_ns);
        accumulate(&waiter->transfer_ns, match->transfer_ns);
        if (!wait_ns && !last)
            last = waiter;
        else
            least_wait_ns = MIN(least_wait_ns, wait_ns);

        if (!row || row->all.kind != arrival->kind || row->all.bucket_bytes != bucket_bytes)
            row = size_row(comparison, keys, arrival->kind, series->size, bucket_bytes);
        row->matched++;
        accumulate(&row->matched_bytes, MAX(arrival->bytes, 0));
        accumulate(&row->wait_ns, wait_ns);
        accumulate(&row->transfer_ns, match->transfer_ns);
    }
    if (last && least_wait_ns) {
        last->last_count++;
        accumulate(&last->late_ns, least_wait_ns);
    }
    comparison->matched++;
    comparison->matched_by_order += series->by_order != 0;
}

static int sizes_by_time(const void *left, const void *right) {
    const struct size_total *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns)
               ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->size, b->size) ?: COMPARE(a->bucket_bytes, b->bucket_bytes);
}

static int most_waited_for_first(const void *left, const void *right) {
    const struct waiter_summary *a = left, *b = right;
    return COMPARE(b->late_ns, a->late_ns)
               ?: COMPARE(a->wait_ns, b->wait_ns)
               ?: COMPARE(a->process->rank, b->process->rank)
               ?: COMPARE(a->process->pid, b->process->pid) ?: COMPARE(a->device, b->device);
}

/* Clocks differ, so the rounds are timed on one member's alone. */
static struct rounds find_rounds(const struct matching *matching, bool by_step) {
    ARRAY(int64_t) ends_ns = {0};
    const struct match *previous = NULL;
    array_each(match, &matching->matches) {
        if ((previous && match_member(match, 0) != match_member(previous, 0)) || !match_is_steady(match))
            continue;
        uint32_t step = by_step ? match->arrivals[0]->step : 0;
        ends_ns.count -= previous && step && step == previous->arrivals[0]->step;
        array_push(&ends_ns, match->arrivals[0]->end_ns);
        previous = match;
    }
    struct rounds rounds = {by_step && previous && previous->arrivals[0]->step, .count = (int64_t)ends_ns.count};
    if (ends_ns.count > 1) {
        size_t count = ends_ns.count - 1;
        rounds.mean_ns = (ends_ns.items[count] - ends_ns.items[0]) / (int64_t)count;
        for (size_t i = 0; i < count; i++)
            ends_ns.items[i] = ends_ns.items[i + 1] - ends_ns.items[i];
        if (rounds.are_steps)
            rounds.noise_ns = median_distance(ends_ns.items, count, lower_median(ends_ns.items, count));
    }
    array_free(&ends_ns);
    return rounds;
}

/* In tensor parallelism, one step can have more collectives than a record keeps. */
static bool has_too_few_steps(const struct matching *matching, const struct rounds *rounds) {
    return rounds->are_steps && rounds->count <= FEW_STEPS &&
           match_process(matching->matches.items, 0)->record.arrivals.count == RECORD_COLLECTIVES;
}

void rank_comparison_make(struct rank_comparison *comparison, const struct summary *summary) {
    const struct matching *matching = &comparison->matching;
    matching_make(&comparison->matching, summary);
    struct strtab keys = {0};
    array_each(process, &summary->processes) {
        add_totals(comparison, &keys, &(*process)->record);
    }
    array_each(member, &matching->members) {
        array_push(&comparison->waiters,
                   (struct waiter_summary){member->process, .device = member->device ? member->device - 1L : UNKNOWN});
    }
    array_each(match, &matching->matches) {
        if (match->is_timed)
            add_match(comparison, &keys, match);
    }
    strtab_free(&keys);

    array_keep_if(waiter, &comparison->waiters, waiter->matched);
    array_sort(&comparison->sizes, sizes_by_time);
    array_sort(&comparison->waiters, most_waited_for_first);

    comparison->rounds = find_rounds(matching, true);
    comparison->spans_few_steps = has_too_few_steps(matching, &comparison->rounds);
    if (comparison->spans_few_steps)
        comparison->rounds = find_rounds(matching, false);
}

void rank_comparison_free(struct rank_comparison *comparison) {
    matching_free(&comparison->matching);
    array_free(&comparison->sizes);
    array_free(&comparison->waiters);
}
