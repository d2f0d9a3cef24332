/* One process before the rules: its evidence, its replay, and what each rule proposed. */
#pragma once

#include "findings/registry.h"
#include "findings/what_if.h"
#include "replay/step_times.h"

struct rule_evaluation {
    struct evidence evidence;
    struct graph graph;
    struct step_times measured, replayed;
    const char *declined; /* why replay is not trusted, or NULL */
    int64_t noise_ns;     /* between steps */

    struct proposal proposals[RULE_COUNT];
    struct finding findings[RULE_COUNT]; /* `id` is NULL where the rule did not fire */
    struct finding joint;                /* of the findings that were replayed */
    size_t fix_count;                    /* how many those are */
};

/* Gathers the evidence, and replays the window unchanged. The evaluation starts zeroed, and must not move. */
void rule_evaluation_begin(struct rule_evaluation *evaluation, struct summary *summary,
                           const struct process_summary *process);

/* Runs every rule, and weighs what it proposes. */
void rule_evaluation_run(struct rule_evaluation *evaluation);

/* What one rule would find, however little time is at stake; `id` is NULL if it has nothing to say. The rule need not
 * be in the registry. */
struct finding rule_evaluation_try(const struct rule_evaluation *evaluation, const struct rule *rule);

/* Whether so much of a finding's time is enough to report. */
bool finding_is_significant(const struct rule_evaluation *evaluation, const struct finding *finding, int64_t ns);

/* Fills in the replay and the critical path. */
void rule_evaluation_predict(const struct rule_evaluation *evaluation, const struct what_ifs *what_ifs,
                             struct advice_summary *advice);

void rule_evaluation_free(struct rule_evaluation *evaluation);
