/* A finding is one thing to fix, with its evidence and what it is worth. */
#pragma once

#include "replay/edits.h"
#include "tree/mean_step.h"

/* All three are UNKNOWN where nothing is predicted. */
struct saving {
    int64_t ns, low_ns, high_ns;
};

#define NO_SAVING ((struct saving){UNKNOWN, UNKNOWN, UNKNOWN})

enum { MAX_OTHER_SITES = 5 };

/* The further lines that a fix must change to get its saving. */
struct other_sites {
    const struct site *items[MAX_OTHER_SITES];
    size_t count;
};

/* Text that does not apply is NULL. */
struct finding {
    const char *id, *title, *evidence;
    const char *advice, *code; /* the fix in words, and lines to paste */
    const char *numerics, *expect;
    const char *hides; /* the id of a finding that comes before this one since this fix only hides its work */
    const struct site *site;
    struct other_sites other_sites;

    /* The times are for a mean step of `step_kind` if `per_step`, and otherwise for the whole recording. */
    struct saving saving;
    int64_t involved_ns; /* or UNKNOWN */
    int64_t out_of_ns;   /* the time that those are a part of, or UNKNOWN */
    bool per_step, urgent;
    enum step_kind step_kind;

    const struct process_summary *process; /* the one that loses most, which the text and the events are of */
    int64_t process_count;                 /* how many have the finding */
    const struct edit *edits;              /* the fix's changes to single events of that process's typical window */
    size_t edit_count;
};

/* Returns a finding that says nothing yet, with its times set to be parts of this step. */
static inline struct finding finding_about(const struct mean_step *step) {
    return (struct finding){
        .saving = NO_SAVING,
        .involved_ns = UNKNOWN,
        .out_of_ns = step->ns ?: UNKNOWN,
        .per_step = step->group,
        .step_kind = step->group ? step->group->kind : STEP_OTHER,
        .process = step->process,
        .process_count = 1,
    };
}

static inline bool finding_is_about(const struct finding *finding, const struct mean_step *step) {
    return step->group ? finding->per_step && finding->step_kind == step->group->kind : !finding->per_step;
}

/* Returns the predicted saving or else the time involved, as a share of the whole; 0 if it is not about time. */
static inline double finding_share(const struct finding *finding) {
    int64_t ns = finding->saving.ns != UNKNOWN ? finding->saving.ns : finding->involved_ns;
    return ns == UNKNOWN || finding->out_of_ns <= 0 ? 0 : (double)ns / (double)finding->out_of_ns;
}

typedef ARRAY(struct finding) finding_list;

/* Returns NULL if the list has none with this id. */
static inline const struct finding *finding_named(const finding_list *findings, const char *id) {
    return array_find(finding, findings, strcmp(finding->id, id) == 0);
}

/* The ranks of a hung job that are in the same state. Text that is not known is NULL. */
struct stall_summary {
    const char *ranks, *state;
    int64_t count, stalled_ns;
    bool is_cause;
    struct stalled_operation {
        const char *name, *stack;
        const struct site *site;
    } last_finished, first_unfinished, blocked_in;
};

typedef ARRAY(struct stall_summary) stall_list;
