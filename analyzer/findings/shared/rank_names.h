/* How the rules on the whole run name ranks. */
#pragma once

#include "findings/rule.h"

typedef ARRAY(const struct process_summary *) process_list;

/* Returns "rank 2", "ranks 0-3, 7" or "pid 10", for processes in the summary's order. A long list is cut short. */
const char *rank_names(const struct rule_context *context, const process_list *processes);
