#include "analysis/steps/main_steps.h"

#include "base/numbers.h"

enum { FEW_STEPS = 3 }; /* A job runs about this many steps eagerly before it captures a graph. */

void step_totals_add(struct step_totals *totals, enum step_kind kind, bool warm_up, int64_t count, int64_t ns) {
    accumulate(&totals->count[warm_up][kind], count);
    accumulate(&totals->ns[warm_up][kind], ns);
}

static int64_t count_all(const int64_t counts[STEP_KIND_COUNT]) {
    int64_t count = 0;
    for (enum step_kind kind = 0; kind < STEP_KIND_COUNT; kind++)
        accumulate(&count, counts[kind]);
    return count;
}

struct main_steps main_steps_choose(const struct step_totals *totals) {
    struct main_steps main = {.warm_up = !count_all(totals->count[false])};
    const int64_t *counts = totals->count[main.warm_up], *ns = totals->ns[main.warm_up];
    for (enum step_kind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        /* A few slow steps must not outweigh many quick ones of another kind. */
        bool is_rare = counts[kind] <= FEW_STEPS && counts[kind] * STEP_KIND_COUNT < count_all(counts);
        if (counts[kind] && !is_rare && (!main.count || ns[kind] > ns[main.kind])) {
            main.kind = kind;
            main.count = counts[kind];
        }
    }
    return main;
}
