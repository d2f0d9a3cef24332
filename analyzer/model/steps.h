/* The steps of one process: what the first pass finds, and the second pass and the selection go by.
 *
 * A step is a stretch of the host's time, and all of a process's devices share it. An op belongs to the step in which
 * it was submitted, however late it ran; that fixes the step's boundaries on each device's clock, which the second
 * pass measures. */
#pragma once

#include "base/array.h"
#include "model/events.h"

enum step_source { STEP_SOURCE_AUTO, STEP_SOURCE_MARKS, STEP_SOURCE_DETECT };

/* What the user asked for. Zeroed, it gives the defaults. */
struct step_options {
    enum step_source source;
    const char *range; /* the name or glob of the ranges that mark steps; NULL for ProfilerStep */
    size_t tokens_per_step, prefill_tokens, decode_tokens; /* 0 where not given */
    size_t window_tokens;                                  /* how many launches are searched at a time; for tests */
};

/* The first pass gives the first three. Telling the rest from STEP_OTHER takes the sizes of the ops. */
enum step_kind { STEP_OTHER, STEP_TRAIN, STEP_EVAL, STEP_PREFILL, STEP_DECODE, STEP_MIXED, STEP_KIND_COUNT };

struct step {
    int64_t start_ns, end_ns; /* the end is not included */
    uint32_t index;           /* counting from 0, with warm-up, before any selection */
    uint32_t roles;           /* all that its calls did: see analysis/steps/roles.h */
    uint32_t launches;        /* of kernels and graphs */
    uint8_t kind;             /* enum step_kind */
    bool warm_up : 1;
    bool follows : 1; /* nothing was launched, and no request awaited, since the step before */
    bool awaited : 1; /* the time since the step before was a server's wait for requests */
    bool differs : 1; /* it launches other things than the step before */
};

/* Further steps are not kept. */
enum { MAX_STEPS = 1 << 21 };

/* Zeroed, there are none. */
struct steps {
    ARRAY(struct step) list; /* in order, and never overlapping; there may be time between them */
    enum step_source source; /* marks or detect */
    struct step_options options;
    int64_t block_repeats; /* with no steps: how often something like a layer repeats, or 0 */
    bool overflowed;       /* there were more than MAX_STEPS */
};

/* The step that holds this host time, or NULL. `cursor` starts at 0, and makes nearby look-ups O(1). */
static inline const struct step *steps_at(const struct steps *steps, int64_t time_ns, size_t *cursor) {
    const struct step *list = steps->list.items;
    while (*cursor > 0 && list[*cursor - 1].end_ns > time_ns)
        --*cursor;
    while (*cursor < steps->list.count && list[*cursor].end_ns <= time_ns)
        ++*cursor;
    return *cursor < steps->list.count && list[*cursor].start_ns <= time_ns ? &list[*cursor] : NULL;
}

/* Whether the op belongs to a step that is not warm-up. */
static inline bool op_is_steady(const struct steps *steps, const struct op *op, size_t *cursor) {
    const struct step *step = steps_at(steps, op_submitted_ns(op), cursor);
    return step && !step->warm_up;
}

static inline void steps_free(struct steps *steps) {
    array_free(&steps->list);
}
