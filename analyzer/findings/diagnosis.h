/* What replay and the rules make of a run. A diagnosis borrows from what it was made of, and must be freed first. */
#pragma once

#include "findings/rule.h"
#include "findings/what_if.h"
#include "replay/critical_path.h"

/* Times are for the mean step, or UNKNOWN if nothing could be replayed. */
struct replay_summary {
    struct mean_step step;    /* the time tree's, unless only another could be replayed or has the fix asked about */
    const char *declined;     /* why replay is not trusted, as a clause; NULL if it is */
    int64_t steps, window_ns; /* how many steps were replayed, and how much of the recording */
    int64_t measured_ns, replayed_ns;
    const char *what_if; /* as it was asked, or NULL */
    const char *remark;  /* sentences on it, each after a space; NULL if replay is declined */
    int64_t predicted_ns, predicted_low_ns, predicted_high_ns;
    int64_t latency_ns, queued_gap_ns, queue_depth; /* see struct graph */
};

/* A zeroed diagnosis is empty. */
struct diagnosis {
    struct arena arena;
    finding_list findings; /* the urgent ones, and then by their share of the time */
    struct finding joint; /* only the figures, of all the replayed fixes at once; no `process` if there are under two */
    struct replay_summary replay;
    critical_path critical_path; /* longest first; after the what-if, if there is one */
    stall_list stalls;           /* empty unless the job hangs */
};

/* Replays each process, runs every rule and merges what they find. `run` has only the fields about the whole run, and
 * without `ranks` the rules on the whole run are left out. */
void diagnose(struct diagnosis *diagnosis, struct rule_context run, const struct what_ifs *what_ifs);

/* Does the same with no replay, from what each process was found to have when alone. A finding with no id is its
 * process's joint saving. */
void diagnose_from_findings(struct diagnosis *diagnosis, struct rule_context run, const finding_list *findings);

/* Returns the title of a hang or crash, which matters more than what limited the job until then; or NULL. */
const char *diagnosis_emergency(const struct diagnosis *diagnosis);

void diagnosis_free(struct diagnosis *diagnosis);
