/* The rules that judge all ranks together, and what they share. Unlike those of rule.h they weigh their own findings,
 * since their replay spans the ranks. Each returns a zeroed finding if it has nothing to say. */
#pragma once

#include "analysis/ranks/matching.h"
#include "base/units.h"

struct comparison {
    struct summary *summary;
    struct matching matching;
    struct strtab site_labels;
    ARRAY(const struct site *) sites; /* by label - 1 */
};

struct finding check_straggler(struct comparison *comparison);

/* Also fills in the summary's stalls. */
struct finding check_hang(struct comparison *comparison);

#define WORDS(comparison, ...) arena_printf(&(comparison)->summary->arena, __VA_ARGS__)

/* A site of a process's record, or NULL for none. It belongs to the summary, and equal ones are the same pointer. */
const struct site *comparison_site(struct comparison *comparison, const struct process_summary *process,
                                   uint32_t number);

typedef ARRAY(const struct process_summary *) process_list;

/* "rank 2", "ranks 0-3, 7" or "pid 10", for processes in the summary's order. A long list is cut short. */
const char *comparison_names(struct comparison *comparison, const process_list *processes);

/* A copy that can begin a sentence. */
const char *comparison_capital(struct comparison *comparison, const char *text);

void comparison_free(struct comparison *comparison);
