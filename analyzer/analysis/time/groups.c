#include "analysis/time/groups.h"

#include <math.h>

#include "analysis/sites/site.h"

enum {
    MIN_DRIFT_STEPS = 10,
    MIN_SLOW_STEPS = 3, /* in a group, for its median to mean something */
    SLOW_STEPS = 3,
    SLOW_PERCENT = 10,
};

typedef ARRAY(int64_t) number_list;

struct grouping {
    struct subject *subject;
    const struct book *book;
    const uint8_t *kinds;
    struct step_group group;
    number_list numbers; /* scratch */
};

static bool is_member(const struct grouping *grouping, const struct step_summary *step) {
    return grouping->kinds[step->index] == grouping->group.kind && step->warm_up == grouping->group.warm_up;
}

static const struct step_summary *step_of(const struct book *book, const struct step_detail *detail) {
    return &book->entries.items[detail->entry].summary;
}

/* A book numbers steps by their place among those selected, and the report as the user does. */
static struct step_summary publish(const struct grouping *grouping, struct step_summary step) {
    step.kind = grouping->kinds[step.index];
    step.roles = grouping->subject->steps->list.items[step.index].roles;
    step.index = grouping->subject->steps->list.items[step.index].index;
    return step;
}

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Nearest rank. */
static int64_t percentile(const int64_t *sorted, size_t count, size_t percent) {
    return sorted[(count * percent + 99) / 100 - 1];
}

static int64_t sort_for_median(int64_t *numbers, size_t count) {
    if (!count)
        return 0;
    qsort(numbers, count, sizeof *numbers, by_value);
    return percentile(numbers, count, 50);
}

/* The recording's first step may lack its start, such as the wait for its input. So it counts, but sets no trend. */
static void measure_durations(struct grouping *grouping) {
    struct step_group *group = &grouping->group;
    int64_t *durations = grouping->numbers.items;
    size_t count = grouping->numbers.count, third = (count - 1) / 3;
    int64_t early_ns = sort_for_median(durations + 1, third),
            late_ns = sort_for_median(durations + count - third, third);
    group->drift = count >= MIN_DRIFT_STEPS && early_ns ? (double)late_ns / (double)early_ns - 1 : NAN;
    group->count = (int64_t)count;
    group->p50_ns = sort_for_median(durations, count);
    group->p95_ns = percentile(durations, count, 95);
    group->p99_ns = percentile(durations, count, 99);
    group->min_ns = durations[0];
    group->max_ns = durations[count - 1];
    for (size_t i = 0; i < count; i++)
        group->total_ns += durations[i];
}

static double tokens_per_second(const struct step_group *group, const struct step_options *options) {
    size_t tokens = group->kind == STEP_PREFILL  ? options->prefill_tokens
                    : group->kind == STEP_DECODE ? options->decode_tokens
                    : group->kind == STEP_EVAL   ? 0
                                                 : options->tokens_per_step;
    return tokens && group->total_ns ? 1e9 * (double)tokens * (double)group->count / (double)group->total_ns : NAN;
}

static struct usage mean_usage(const struct grouping *grouping, const struct book *book) {
    struct usage mean = {0};
    int64_t count = 0;
    array_each(detail, &book->sample) {
        bool may_lack_start = detail->entry == 0 && grouping->group.count >= MIN_SLOW_STEPS;
        if (is_member(grouping, step_of(book, detail)) && !may_lack_start) {
            usage_add(&mean, &detail->usage);
            count++;
        }
    }
    count = MAX(count, 1);
    for (int use = 0; use < USE_COUNT; use++)
        mean.use_ns[use] /= count;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        mean.busy_ns[phase] /= count;
        mean.idle_ns[phase] /= count;
    }
    mean.launches = (mean.launches + count / 2) / count;
    return mean;
}

#define MEDIAN_OF(grouping, field)                                             \
    ({                                                                         \
        (grouping)->numbers.count = 0;                                         \
        array_each(detail_, &(grouping)->book->sample) {                       \
            if (is_member(grouping, step_of((grouping)->book, detail_)))       \
                array_push(&(grouping)->numbers, detail_->usage.field);        \
        }                                                                      \
        sort_for_median((grouping)->numbers.items, (grouping)->numbers.count); \
    })

static struct usage median_usage(struct grouping *grouping) {
    struct usage median = {.launches = MEDIAN_OF(grouping, launches)};
    for (int use = 0; use < USE_COUNT; use++)
        median.use_ns[use] = MEDIAN_OF(grouping, use_ns[use]);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        median.busy_ns[phase] = MEDIAN_OF(grouping, busy_ns[phase]);
        median.idle_ns[phase] = MEDIAN_OF(grouping, idle_ns[phase]);
    }
    return median;
}

static struct slow_step compare(const struct grouping *grouping, const struct step_detail *detail,
                                const struct usage *median) {
    const struct usage *usage = &detail->usage;
    struct slow_step slow = {publish(grouping, *step_of(grouping->book, detail)), grouping->group.p50_ns,
                             median->launches, .use = USE_COUNT};
    int64_t use_ns = 0, phase_ns = 0;
    for (enum use use = 0; use < USE_COUNT; use++) {
        if (usage->use_ns[use] - median->use_ns[use] > use_ns) {
            use_ns = usage->use_ns[use] - median->use_ns[use];
            slow.use = use;
        }
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        int64_t excess_ns =
            (usage->busy_ns[phase] - median->busy_ns[phase]) + (usage->idle_ns[phase] - median->idle_ns[phase]);
        if (excess_ns > phase_ns) {
            phase_ns = excess_ns;
            slow.phase = phase;
        }
    }
    slow.excess_ns = use_ns ?: phase_ns;
    if (detail->longest_idle.cause == slow.use && detail->longest_idle.stack && detail->longest_idle.ns > use_ns / 4)
        slow.site = site_of(grouping->subject, detail->longest_idle.stack);
    return slow;
}

/* Keeps the list in order, longest first. */
static void rank_if_slow(const struct grouping *grouping, const struct step_detail **slowest,
                         const struct step_detail *detail) {
    const struct book *book = grouping->book;
    int64_t median_ns = grouping->group.p50_ns;
    if (!is_member(grouping, step_of(book, detail)) ||
        step_of(book, detail)->duration_ns - median_ns <= median_ns / 100 * SLOW_PERCENT)
        return;
    for (int i = 0; i < SLOW_STEPS && detail; i++) {
        if (!slowest[i] || step_of(book, detail)->duration_ns > step_of(book, slowest[i])->duration_ns) {
            const struct step_detail *displaced = slowest[i];
            slowest[i] = detail;
            detail = displaced;
        }
    }
}

static void find_slow_steps(struct grouping *grouping, struct lane_summary *lane) {
    const struct step_detail *slowest[SLOW_STEPS] = {0};
    array_each(detail, &grouping->book->sample) {
        rank_if_slow(grouping, slowest, detail);
    }
    array_each(detail, &grouping->book->longest) {
        rank_if_slow(grouping, slowest, detail);
    }
    if (!slowest[0])
        return;
    struct usage median = median_usage(grouping);
    for (int i = 0; i < SLOW_STEPS && slowest[i]; i++)
        array_push(&lane->slow_steps, compare(grouping, slowest[i], &median));
}

static void add_group(struct grouping *grouping, struct lane_summary *lane, const struct book *host) {
    struct step_group *group = &grouping->group;
    grouping->numbers.count = 0;
    array_each(entry, &grouping->book->entries) {
        if (is_member(grouping, &entry->summary))
            array_push(&grouping->numbers, entry->summary.duration_ns);
    }
    if (!grouping->numbers.count)
        return;
    measure_durations(grouping);
    group->tokens_per_second = tokens_per_second(group, &grouping->subject->steps->options);
    group->host = mean_usage(grouping, host);
    if (grouping->book != host)
        group->device = mean_usage(grouping, grouping->book);
    array_push(&lane->groups, *group);
    if (!group->warm_up && group->count >= MIN_SLOW_STEPS)
        find_slow_steps(grouping, lane);
}

void groups_summarize(struct lane_summary *lane, struct subject *subject, const struct book *book,
                      const struct book *host, const uint8_t *kinds) {
    struct grouping grouping = {subject, book, .kinds = kinds};
    array_each(entry, &book->entries) {
        array_push(&lane->steps, publish(&grouping, entry->summary));
    }
    for (enum step_kind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        for (int warm_up = 1; warm_up >= 0; warm_up--) {
            grouping.group = (struct step_group){.kind = kind, .warm_up = warm_up};
            add_group(&grouping, lane, host);
        }
    }
    array_free(&grouping.numbers);
}
