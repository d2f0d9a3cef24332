/* How well cutting a span at some anchors gives like cycles. Long spans are judged by a sample of cycles. */
#pragma once

#include "analysis/steps/pattern.h"

struct anchors {
    const uint32_t *items;
    size_t count; /* at least 2 */
};

struct fit {
    struct anchors anchors;
    size_t typical;          /* the index of a cycle of median length */
    struct token_span cycle; /* that one */
    uint32_t roles;          /* of that one */
    size_t launches;         /* in that one */
    double regular;          /* the share of cycles that are like it */
    double coverage;         /* the share of the span in such cycles, or in parts of one at either end */
    double warm_coverage;    /* the same, with start-up left out of account */
};

/* Looks only at the cycles' lengths, which is quick and gives an upper bound for `regular`. */
double fit_estimate(struct anchors anchors);

/* Where anchors come in bursts, as an optimizer's kernels do, writes the first of each and returns how many; else 0. */
size_t fit_bursts(struct anchors anchors, uint32_t *firsts);

struct fit fit_measure(struct token_span span, struct anchors anchors, struct family_counts *counts);

/* What the outer fit's cycle has besides the inner cycles that it holds. */
struct extra_work {
    uint32_t roles;
    size_t tokens, kernels;
};

struct extra_work fit_extra_work(const struct fit *outer, const struct fit *inner, struct family_counts *counts);
