/* The inputs and results of running every rule on one process. */
#pragma once

#include "findings/diagnosis.h"
#include "findings/registry.h"
#include "replay/step_times.h"

struct rule_evaluation {
    struct rule_context context;
    struct graph graph;
    struct step_times measured, replayed;
    const char *declined; /* why replay is not trusted, or NULL */

    struct proposal proposals[RULE_COUNT];
    struct finding findings[RULE_COUNT]; /* `id` is NULL where the rule did not fire */
    struct finding joint;                /* of the findings that were replayed */
    size_t fix_count;                    /* how many those are */
};

/* Fills in the context, and replays the window unchanged. `run` has the fields about the whole run. The evaluation
 * starts zeroed, and must not move. */
void rule_evaluation_begin(struct rule_evaluation *evaluation, struct rule_context run,
                           const struct process_summary *process);

/* Runs every rule on one process, and works out what each proposal would save. */
void rule_evaluation_run(struct rule_evaluation *evaluation);

/* Returns a finding with no `id` if the proposal is empty or too small to report. */
struct finding finding_from_proposal(const struct rule_evaluation *evaluation, const struct rule *rule,
                                     const struct proposal *proposal);

/* What one rule would find, however little time is at stake; `id` is NULL if it has nothing to say. The rule need not
 * be in the registry. */
struct finding rule_evaluation_try(const struct rule_evaluation *evaluation, const struct rule *rule);

/* Whether so much of a finding's time is enough to report. */
bool finding_is_significant(const struct rule_evaluation *evaluation, const struct finding *finding, int64_t ns);

/* Fills in the replay and the critical path. */
void rule_evaluation_predict(const struct rule_evaluation *evaluation, const struct what_ifs *what_ifs,
                             struct diagnosis *diagnosis);

void rule_evaluation_free(struct rule_evaluation *evaluation);
