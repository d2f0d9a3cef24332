/* Device work is tallied by whole stack while folding. Only at the end is each stack reduced to its site, functions,
 * operator and ranges, so that nothing is named or symbolized per event. These are those reductions. */
#pragma once

#include "analysis/analysis.h"

/* Indexed by stack. */
typedef ARRAY(struct work) work_list;

struct range_tally {
    int64_t count, host_ns;
};

struct range_tallies {
    ARRAY(struct range_tally) by_scope;
    ARRAY(struct range_tally) unnested; /* by name */
    ARRAY(int64_t) count_by_name;
};

/* functions.c: takes Python or native stacks. */
void functions_add(struct analysis_context *context, const work_list *by_stack);

/* operators.c: takes native stacks or scopes, and returns whether there was any operator in them. */
bool operators_add(struct analysis_context *context, const work_list *by_stack);

/* Returns the operator that a stack lies in, with its work zeroed; the name is NULL if there is none. `names` is a
 * cache by location, which starts empty. */
typedef ARRAY(const char *) operator_names;
struct operator_summary operator_of_stack(struct analysis_context *context, operator_names *names, uint32_t stack);

/* ranges.c */
void ranges_add(struct analysis_context *context, const work_list *by_scope, const struct range_tallies *tallies);
