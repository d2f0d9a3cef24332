/* One process before the rules: its evidence, its replay, and what each rule proposed. */
#pragma once

#include "replay/pace.h"
#include "findings/registry.h"
#include "findings/what_if.h"

struct hearing {
    struct evidence evidence;
    struct graph graph;
    struct pace measured, replayed;
    const char *declined; /* why replay is not trusted, or NULL */
    int64_t noise_ns;     /* between steps */

    struct proposal proposals[RULE_COUNT];
    struct finding findings[RULE_COUNT]; /* `id` is NULL where the rule did not fire */
    struct finding joint;                /* of the findings that were replayed */
    size_t fix_count;                    /* how many those are */
};

/* Gathers the evidence, and replays the window unchanged. The hearing starts zeroed, and must not move. */
void hearing_open(struct hearing *hearing, struct summary *summary, const struct process_summary *process);

/* Runs every rule, and weighs what it proposes. */
void hearing_judge(struct hearing *hearing);

/* What one rule would find, however little time is at stake; `id` is NULL if it has nothing to say. The rule need not
 * be in the registry. */
struct finding hearing_try(const struct hearing *hearing, const struct rule *rule);

/* Whether so much of a finding's time is enough to report. */
bool hearing_heeds(const struct hearing *hearing, const struct finding *finding, int64_t ns);

/* Fills in the replay and the critical path. */
void hearing_show(const struct hearing *hearing, const struct what_ifs *what_ifs, struct advice_summary *advice);

void hearing_free(struct hearing *hearing);
