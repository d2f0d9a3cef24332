/* Measures how similar the cycles are that some anchors divide a span into. A long span is sampled. */
#pragma once

#include "analysis/steps/pattern.h"

struct anchors {
    const uint32_t *items;
    size_t count; /* at least 2 */
};

struct fit {
    struct anchors anchors;
    size_t typical;          /* the index of a cycle of median length */
    struct token_span cycle; /* that typical cycle */
    uint32_t roles;          /* of the typical cycle */
    size_t launches;         /* in the typical cycle */
    double regular;          /* the share of cycles that are similar to it */
    double coverage;         /* the share of the span in such cycles, or in parts of one at either end */
    double warm_coverage;    /* the same, leaving out start-up */
};

/* An upper bound for `regular`. It is quick, since it compares only the cycles' lengths. */
double fit_estimate(struct anchors anchors);

/* If anchors come in bursts, as an optimizer's kernels do, writes the first of each. Returns how many it wrote. */
size_t fit_bursts(struct anchors anchors, uint32_t *firsts);

struct fit fit_measure(struct token_span span, struct anchors anchors, struct family_counts *counts);

/* The tokens of the outer fit's cycle that are not part of the inner cycles within it. */
struct extra_work {
    uint32_t roles;
    size_t tokens, kernels;
};

struct extra_work fit_extra_work(const struct fit *outer, const struct fit *inner, struct family_counts *counts);
