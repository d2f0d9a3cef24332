#include "analysis/steps/fit.h"

#include "base/time_sort.h"

static const double MIN_SIMILARITY = 0.8;

enum {
    SAMPLED_CYCLES = 63,
    START_UP_TOKENS = 1024, /* a recording that includes start-up allocates within its first tokens */
    BURST_RATIO = 8,        /* a cycle this many times the median length separates two bursts */
    GRAPH_WEIGHT = 64,      /* a graph launch counts as this many kernels */
};

static size_t length_of(struct anchors anchors, size_t cycle) {
    return anchors.items[cycle + 1] - anchors.items[cycle];
}

static struct token_span cycle_of(struct token_span span, struct anchors anchors, size_t cycle) {
    return span_part(span, anchors.items[cycle], anchors.items[cycle + 1]);
}

static size_t sample_size(struct anchors anchors) {
    return MIN(anchors.count - 1, SAMPLED_CYCLES);
}

/* The sample takes one cycle from each equal part of the span, at a position that varies. */
static size_t sampled_cycle(struct anchors anchors, size_t nth) {
    size_t cycles = anchors.count - 1, parts = sample_size(anchors);
    size_t from = nth * cycles / parts, to = (nth + 1) * cycles / parts;
    return from + (nth * nth * 40503 >> 4) % (to - from);
}

static bool is_usual_length(struct anchors anchors, size_t length) {
    size_t same = 0;
    for (size_t cycle = 0; cycle + 1 < anchors.count; cycle++)
        same += length_of(anchors, cycle) == length;
    return 2 * same > anchors.count - 1;
}

/* A periodic job can bias the sample, so a quartile replaces its median if most cycles have that length. */
static size_t median_cycle(struct anchors anchors) {
    int64_t keyed[SAMPLED_CYCLES]; /* each is a length and a cycle */
    size_t count = sample_size(anchors);
    for (size_t nth = 0; nth < count; nth++) {
        size_t cycle = sampled_cycle(anchors, nth);
        keyed[nth] = (int64_t)idmap_pair((uint32_t)length_of(anchors, cycle), (uint32_t)cycle);
    }
    sort_numbers(keyed, count);
    int64_t median = keyed[(count - 1) / 2], quartiles[] = {keyed[count / 4], keyed[3 * count / 4]};
    for (size_t i = 0; i < COUNT_OF(quartiles); i++)
        if (quartiles[i] >> 32 != median >> 32 && is_usual_length(anchors, (size_t)(quartiles[i] >> 32)))
            return (uint32_t)quartiles[i];
    return (uint32_t)median;
}

static bool is_most_of(size_t part, size_t a, size_t b) {
    return (double)part >= MIN_SIMILARITY * (double)MAX(a, b);
}

double fit_estimate(struct anchors anchors) {
    size_t typical = length_of(anchors, median_cycle(anchors)), like = 0;
    for (size_t nth = 0; nth < sample_size(anchors); nth++) {
        size_t length = length_of(anchors, sampled_cycle(anchors, nth));
        like += is_most_of(MIN(length, typical), length, typical);
    }
    return (double)like / (double)sample_size(anchors);
}

size_t fit_bursts(struct anchors anchors, uint32_t *firsts) {
    size_t pause = BURST_RATIO * length_of(anchors, median_cycle(anchors)), count = 1, paused = 0;
    firsts[0] = anchors.items[0];
    for (size_t cycle = 0; cycle + 1 < anchors.count; cycle++) {
        if (length_of(anchors, cycle) >= pause) {
            firsts[count++] = anchors.items[cycle + 1];
            paused += length_of(anchors, cycle);
        }
    }
    return paused * 2 > anchors.items[anchors.count - 1] - anchors.items[0] ? count : 0;
}

static void count_in(int32_t *counts, struct token_span span, int32_t each) {
    array_each(token, &span) {
        counts[token->family] += each;
    }
}

/* Counts the tokens of two spans that are also in `wanted`, as multisets. */
static size_t count_wanted(struct family_counts *counts, struct token_span first, struct token_span second) {
    size_t common = 0;
    array_each(token, &first) {
        common += ++counts->used[token->family] <= counts->wanted[token->family];
    }
    array_each(token, &second) {
        common += ++counts->used[token->family] <= counts->wanted[token->family];
    }
    count_in(counts->used, first, -1);
    count_in(counts->used, second, -1);
    return common;
}

/* Measures the share of the span that the typical cycle explains. `wanted` must hold that cycle's tokens. */
static void measure_coverage(struct fit *fit, struct token_span span, struct family_counts *counts) {
    static const struct token_span nothing;
    struct anchors anchors = fit->anchors;
    size_t length = fit->cycle.count, first = anchors.items[0], last = anchors.items[anchors.count - 1];
    size_t like = 0, with_step = 0, step_tokens = 0;
    for (size_t nth = 0; nth < sample_size(anchors); nth++) {
        struct token_span cycle = cycle_of(span, anchors, sampled_cycle(anchors, nth));
        size_t common = count_wanted(counts, cycle, nothing);
        like += is_most_of(common, cycle.count, length);
        /* A cycle with a log line in it still holds a step. */
        with_step += is_most_of(common, length, length);
        step_tokens += is_most_of(common, length, length) ? common : 0;
    }
    fit->regular = (double)like / (double)sample_size(anchors);

    struct token_span before = span_part(span, first - MIN(first, 2 * length), first);
    struct token_span after = span_part(span, last, MIN(span.count, last + 2 * length));
    size_t head = count_wanted(counts, before, nothing), tail = count_wanted(counts, after, nothing);
    /* The typical cycle always matches itself. If no other does, the two ends of the span must together match it. */
    if (with_step < 2 && !is_most_of(count_wanted(counts, before, after), length, length))
        return;

    double scale = (double)(anchors.count - 1) / (double)sample_size(anchors);
    double in_graphs = scale * (double)(with_step * GRAPH_WEIGHT * span_count(fit->cycle, ROLE_GRAPH));
    double covered = MIN(scale * (double)step_tokens, (double)(last - first)) + (double)(head + tail) + in_graphs;
    double whole = (double)span.count + in_graphs;
    bool starts_cold = anchors.count > 2 && span_roles(span_part(span, 0, MIN(first, START_UP_TOKENS))) & ROLE_COLD;
    fit->coverage = covered / whole;
    fit->warm_coverage = starts_cold ? covered / (whole - (double)(first - head)) : fit->coverage;
}

struct fit fit_measure(struct token_span span, struct anchors anchors, struct family_counts *counts) {
    struct fit fit = {.anchors = anchors, .typical = median_cycle(anchors)};
    fit.cycle = cycle_of(span, anchors, fit.typical);
    fit.roles = span_roles(fit.cycle);
    fit.launches = span_count(fit.cycle, ROLE_KERNEL | ROLE_GRAPH);
    count_in(counts->wanted, fit.cycle, 1);
    measure_coverage(&fit, span, counts);
    count_in(counts->wanted, fit.cycle, -1);
    return fit;
}

struct extra_work fit_extra_work(const struct fit *outer, const struct fit *inner, struct family_counts *counts) {
    uint32_t from = outer->anchors.items[outer->typical], to = outer->anchors.items[outer->typical + 1];
    int32_t inner_cycles = (int32_t)array_count_if(anchor, &inner->anchors, *anchor >= from && *anchor < to);
    /* The anchor may occur in the extra work too. */
    inner_cycles = MIN(inner_cycles, (int32_t)(outer->cycle.count / inner->cycle.count));
    count_in(counts->wanted, inner->cycle, inner_cycles);

    struct extra_work extra = {0};
    array_each(token, &outer->cycle) {
        if (++counts->used[token->family] <= counts->wanted[token->family])
            continue;
        extra.roles |= token->roles;
        extra.tokens++;
        extra.kernels += (token->roles & ROLE_KERNEL) != 0;
    }
    count_in(counts->used, outer->cycle, -1);
    count_in(counts->wanted, inner->cycle, -inner_cycles);
    return extra;
}
