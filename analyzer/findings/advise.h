/* Replays each process of a run, puts it before every rule, and merges what they find. */
#pragma once

#include "findings/what_if.h"

/* Fills in `summary->advice`. The summary must be sorted. */
void advise(struct summary *summary, const struct what_ifs *what_ifs);

/* The same, with no replay, from what each process was found to have when alone. The findings of a process are
 * together, and one with no id is its joint saving. */
void advise_from_findings(struct summary *summary, const struct finding *findings, size_t count);

/* Puts the findings in the order that they are shown in. */
void advice_sort(struct advice_summary *advice);
