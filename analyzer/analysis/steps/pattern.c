/* Layers, micro-batches, steps, logging intervals and epochs all repeat. The step is recognised by how it ends: with
 * the optimizer, with a sampled token, or else with some other exchange with the host. */
#include "analysis/steps/pattern.h"

#include "analysis/steps/fit.h"
#include "base/alloc.h"

static const double MIN_COVERAGE = 0.8, NEAR_BEST = 0.1, MAJORITY = 0.5;
static const double MAX_EXTRA_SHARE = 0.25; /* of a logging interval or an epoch that may lie outside its steps */
static const double CLEARLY_BETTER = 0.3;

enum {
    MAX_TRIES = 512,
    TRIES_PER_COUNT = 16,
    FITS_PER_COUNT = 3,
    FEW_LAUNCHES = 5,    /* a cycle with fewer may be only an inner loop */
    MANY_CYCLES = 8,     /* this many repetitions are not chance */
    LOGGING_KERNELS = 8, /* computing a figure to print takes fewer kernels */
    MAX_UPDATES = 3,     /* by different optimizers, in one step */
    MIN_LAYERS = 3,
    MIN_LAYER_LAUNCHES = 3,
};

static const uint32_t BOUNDARY_ROLES = ROLE_OPTIMIZER | ROLE_THREAD_SWITCH | ROLE_GRAPH | ROLE_BATCH | ROLE_WAIT;

static struct anchors anchors_of(const struct pattern *pattern) {
    return (struct anchors){pattern->anchors.items, pattern->anchors.count};
}

/* Anchors the pattern at the last of every `group` tokens with this role, and fits it if there are two or more. */
static struct fit anchor_at_role(struct pattern *pattern, struct token_span span, uint32_t role, size_t group,
                                 struct family_counts *counts) {
    pattern->anchors.count = 0;
    size_t seen = 0;
    for (uint32_t i = 0; i < span.count; i++)
        if (span.items[i].roles & role && ++seen % group == 0)
            array_push(&pattern->anchors, i);
    struct fit fit = pattern->anchors.count < 2 ? (struct fit){0} : fit_measure(span, anchors_of(pattern), counts);
    pattern->typical = fit.typical;
    return fit;
}

/* A GAN updates twice a step, after different work. So a step has the fewest updates that give similar cycles. If one
 * line makes all the updates, a step has only one, since short epochs would give similar cycles too. */
static bool find_training(struct pattern *pattern, struct token_span span, uint32_t roles,
                          struct family_counts *counts) {
    pattern->end_role = ROLE_OPTIMIZER;
    size_t best_group = 0;
    double best = 0;
    for (size_t group = 1; group <= MAX_UPDATES && best < 1 - NEAR_BEST; group++) {
        struct fit fit = anchor_at_role(pattern, span, ROLE_FIRST_UPDATE, group, counts);
        if (pattern->anchors.count < (group == 1 ? 2 : 3))
            break;
        double needed =
            group == 1 ? (fit.roles & ROLE_BACKWARD ? 0 : MAJORITY) : MAX(best + CLEARLY_BETTER, 1 - NEAR_BEST);
        if (fit.coverage > 0 && fit.regular >= needed) {
            best = fit.regular;
            best_group = group;
        }
        if (roles & ROLE_SAME_LINE)
            break;
    }
    if (best_group)
        anchor_at_role(pattern, span, ROLE_FIRST_UPDATE, best_group, counts);
    return best_group;
}

/* Prefill and decode steps differ, so these cycles need not be similar. */
static bool find_sampling(struct pattern *pattern, struct token_span span, struct family_counts *counts) {
    pattern->end_role = ROLE_SAMPLER;
    struct fit fit = anchor_at_role(pattern, span, ROLE_FIRST_SAMPLER, 1, counts);
    bool involves_host = fit.roles & (ROLE_WAIT | ROLE_UPLOAD | ROLE_GRAPH | ROLE_GENERATION);
    return involves_host || (pattern->anchors.count >= MANY_CYCLES && fit.coverage >= MIN_COVERAGE);
}

static bool is_step(const struct fit *fit, uint32_t all_roles) {
    uint32_t boundary_roles = fit->roles & BOUNDARY_ROLES;
    /* Graphs may be captured a layer at a time, and then what ends the step lies outside them. */
    if (!boundary_roles || !fit->launches ||
        (boundary_roles == ROLE_GRAPH && all_roles & ~fit->roles & (ROLE_SAMPLER | ROLE_OPTIMIZER)))
        return false;
    bool many = fit->anchors.count >= MANY_CYCLES;
    if (all_roles & ROLE_GENERATION && boundary_roles & ROLE_WAIT && many && fit->regular >= MAJORITY)
        return true;
    if (fit->launches < FEW_LAUNCHES)
        return fit->warm_coverage >= MIN_COVERAGE && fit->anchors.count >= FEW_LAUNCHES &&
               boundary_roles & (ROLE_WAIT | ROLE_GRAPH);
    return fit->warm_coverage >= (many ? MAJORITY : MIN_COVERAGE);
}

/* Whether the inner cycles are layers or micro-batches of the outer, rather than steps between two log lines. */
static bool is_step_made_of(const struct fit *outer, const struct fit *inner, struct family_counts *counts) {
    if (outer->cycle.count * 2 < inner->cycle.count * 3)
        return false;
    struct extra_work extra = fit_extra_work(outer, inner, counts);
    if (extra.roles & ~inner->roles & ROLE_OPTIMIZER)
        return true;
    if (inner->roles & ROLE_OPTIMIZER || (inner->roles & ROLE_WAIT && outer->roles & ROLE_GENERATION))
        return false;
    if (inner->cycle.count == 1 && outer->cycle.count <= MANY_CYCLES)
        return true; /* a step may replay a few graphs in a row */
    bool may_be_logging = extra.roles & ROLE_DOWNLOAD || inner->roles & ROLE_WAIT;
    bool works = extra.roles & ROLE_MODEL || extra.kernels >= (may_be_logging ? LOGGING_KERNELS : 1);
    /* Far more extra work than one cycle is an evaluation loop or a prefill, if the cycles wait or upload. */
    return works && (extra.tokens < 2 * inner->cycle.count || !(inner->roles & (ROLE_WAIT | ROLE_UPLOAD)));
}

struct search {
    uint32_t *positions; /* where each symbol's runs start, symbol by symbol; then the same for bursts */
    ARRAY(struct anchors) symbols;
    ARRAY(struct fit) fits;
};

static int by_count(const void *left, const void *right) {
    const struct anchors *a = left, *b = right;
    return COMPARE(a->count, b->count) ?: COMPARE(b->items[0], a->items[0]);
}

static bool starts_run(struct token_span span, size_t i) {
    return !i || span.items[i].symbol != span.items[i - 1].symbol || span.items[i].roles & ROLE_GRAPH;
}

/* Groups the tokens' positions by symbol, with a counting sort. */
static void index_symbols(struct search *search, struct token_span span) {
    ARRAY(uint32_t) ends = {0};
    for (size_t i = 0; i < span.count; i++)
        *array_at(&ends, span.items[i].symbol) += starts_run(span, i);

    search->positions = xreallocarray(NULL, 2 * span.count, sizeof *search->positions);
    uint32_t start = 0;
    array_each(end, &ends) {
        uint32_t count = *end;
        if (count > 1)
            array_push(&search->symbols, (struct anchors){search->positions + start, count});
        *end = start;
        start += count;
    }
    for (uint32_t i = 0; i < span.count; i++)
        if (starts_run(span, i))
            search->positions[ends.items[span.items[i].symbol]++] = i;
    array_free(&ends);

    for (size_t i = 0, symbols = search->symbols.count; i < symbols; i++) {
        size_t bursts = fit_bursts(search->symbols.items[i], search->positions + start);
        if (bursts > 1)
            array_push(&search->symbols, (struct anchors){search->positions + start, bursts});
        start += (uint32_t)bursts;
    }
    array_sort(&search->symbols, by_count);
}

static int by_period(const void *left, const void *right) {
    const struct fit *a = left, *b = right;
    return COMPARE(b->anchors.count, a->anchors.count)
               ?: COMPARE(b->coverage, a->coverage) ?: COMPARE(a->anchors.items[0], b->anchors.items[0]);
}

/* Symbols that occur equally often mostly give the same cycles, so only a few of them are tried. */
static void fit_symbols(struct search *search, struct token_span span, struct family_counts *counts) {
    size_t count = 0, tried = 0, kept = 0, all_tried = 0;
    array_each(anchors, &search->symbols) {
        if (anchors->count != count)
            tried = kept = 0;
        count = anchors->count;
        if (kept == FITS_PER_COUNT || tried == TRIES_PER_COUNT || all_tried == MAX_TRIES ||
            fit_estimate(*anchors) < MAJORITY)
            continue;
        tried++;
        all_tried++;
        struct fit fit = fit_measure(span, *anchors, counts);
        if (fit.warm_coverage >= MAJORITY ||
            (fit.regular >= MAJORITY && fit.roles & ROLE_WAIT && count >= MANY_CYCLES)) {
            kept++;
            array_push(&search->fits, fit);
        }
    }
    array_sort(&search->fits, by_period);
}

static const struct fit *choose_step(const struct search *search, uint32_t all_roles, struct family_counts *counts) {
    double best = 0;
    array_each(fit, &search->fits) {
        best = is_step(fit, all_roles) ? MAX(best, fit->coverage) : best;
    }
    const struct fit *chosen = NULL;
    array_each(fit, &search->fits) {
        bool serves = all_roles & ROLE_GENERATION && fit->roles & ROLE_WAIT;
        if (!is_step(fit, all_roles) || (fit->coverage < best - MAX_EXTRA_SHARE && !serves))
            continue;
        bool same_unit = chosen && fit->cycle.count * 2 < chosen->cycle.count * 3;
        if (!chosen || (same_unit && fit->regular + fit->coverage > chosen->regular + chosen->coverage) ||
            is_step_made_of(fit, chosen, counts))
            chosen = fit;
    }
    return chosen;
}

/* A benchmark may run a model repeatedly with no upload or sync. A cycle is a whole pass, not a layer, if it contains
 * layers itself, and the cycles hold every model kernel of a recording that includes start-up. */
static const struct fit *choose_pass(const struct search *search, struct token_span span, uint32_t all_roles) {
    size_t model_launches = span_count(span, ROLE_MODEL);
    const struct fit *layer = NULL, *pass = NULL;
    if (!(all_roles & ROLE_COLD))
        return NULL;
    array_each(fit, &search->fits) {
        if (layer && fit->anchors.count * MIN_LAYERS <= layer->anchors.count && fit->anchors.count >= MANY_CYCLES &&
            fit->anchors.count * span_count(fit->cycle, ROLE_MODEL) == model_launches)
            pass = fit;
        if (!layer && fit->roles & ROLE_MODEL && fit->launches >= MIN_LAYER_LAUNCHES)
            layer = fit;
    }
    return pass;
}

static void find_any(struct pattern *pattern, struct token_span span, uint32_t all_roles,
                     struct family_counts *counts) {
    struct search search = {0};
    index_symbols(&search, span);
    fit_symbols(&search, span, counts);
    const struct fit *step = choose_step(&search, all_roles, counts) ?: choose_pass(&search, span, all_roles);
    pattern->end_role = 0;
    pattern->anchors.count = 0;
    if (step) {
        array_append(&pattern->anchors, &step->anchors);
        pattern->typical = step->typical;
    }
    array_each(fit, &search.fits) {
        if (!step && fit->coverage >= MIN_COVERAGE && fit->anchors.count > 2)
            pattern->block_repeats = fit->anchors.count;
    }
    free(search.positions);
    array_free(&search.symbols);
    array_free(&search.fits);
}

struct pattern pattern_find(struct token_span span, struct family_counts *counts) {
    struct pattern pattern = {0};
    uint32_t roles = span_roles(span);
    bool found = (roles & ROLE_FIRST_UPDATE && find_training(&pattern, span, roles, counts)) ||
                 (roles & ROLE_FIRST_SAMPLER && !(roles & ROLE_BACKWARD) && find_sampling(&pattern, span, counts));
    if (!found && span.count)
        find_any(&pattern, span, roles, counts);
    return pattern;
}
