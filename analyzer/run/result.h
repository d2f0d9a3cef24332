/* The results of every stage for one run. Each stage reads only those before it, and changes none of them. */
#pragma once

#include "findings/diagnosis.h"

/* A zeroed result is empty. */
struct run_result {
    struct summary summary;
    struct rank_comparison ranks;
    struct time_tree tree;
    struct diagnosis diagnosis;

    /* These come from running the job, and no trace holds them. */
    struct precision_choices choices;
    const char *stop_caution; /* what a job that Zernel stopped had not yet done; or NULL */
};

/* Completes the summary, which must have a process, compares its ranks and builds its time tree. */
void run_result_measure(struct run_result *run);

/* Returns the rules' context for the whole run, with its text in this arena. */
static inline struct rule_context run_rule_context(const struct run_result *run, struct arena *arena) {
    return (struct rule_context){&run->summary, &run->tree, &run->ranks, run->choices, .arena = arena};
}

/* Returns NULL if the run has no finding with this id. */
static inline const struct finding *run_finding(const struct run_result *run, const char *id) {
    return finding_named(&run->diagnosis.findings, id);
}

void run_result_free(struct run_result *run);
