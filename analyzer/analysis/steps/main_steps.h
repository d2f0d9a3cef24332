/* Chooses the main kind of step: the one that a report's headline, findings and replay speak of. */
#pragma once

#include "model/steps.h"

/* How many steps there are of each kind, and their time. The first index is whether they are warm-up. */
struct step_totals {
    int64_t count[2][STEP_KIND_COUNT], ns[2][STEP_KIND_COUNT];
};

struct main_steps {
    enum step_kind kind;
    bool warm_up;  /* true only if every step is warm-up */
    int64_t count; /* 0 if there are no steps */
};

void step_totals_add(struct step_totals *totals, enum step_kind kind, bool warm_up, int64_t count, int64_t ns);

/* Returns the steps after warm-up of the kind that takes the most time. */
struct main_steps main_steps_choose(const struct step_totals *totals);
