/* What limits a job: the largest avoidable part of its time tree. docs/steps.md gives the rule. */
#pragma once

#include "tree/mean_step.h"

/* Time categories that have one kind of fix. */
struct limit_kind {
    const char *id, *name; /* for programs and for people */
    uint32_t categories;
    const char *activity; /* it follows "the GPU spends 30% of the step" */
    bool has_site;        /* one line may be to blame */
};

/* The first kind is that of a healthy job, and the rest are avoidable. */
extern const struct limit_kind limit_kinds[];
extern const size_t limit_kind_count;

/* Avoidable time is large from this share of the step. */
#define LARGE_SHARE 0.15

struct limit {
    const struct limit_kind *kind;   /* NULL if the trace cannot tell */
    const struct limit_kind *second; /* the next largest avoidable kind if that is large too, or NULL */
};

struct limit limit_find(const struct mean_step *step);

/* Returns the share of the step that a kind takes. */
double limit_share(const struct limit_kind *kind, const struct mean_step *step);
