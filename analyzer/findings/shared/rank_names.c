#include "findings/shared/rank_names.h"

#include "base/rank_list.h"

/* Processes with no rank come first, so the first says whether all have one. */
const char *rank_names(const struct rule_context *context, const process_list *processes) {
    const struct process_summary *first = processes->items[0];
    if (first->rank < 0)
        return processes->count > 1    ? rule_printf(context, "%zu processes", processes->count)
               : first->pid != UNKNOWN ? rule_printf(context, "pid %ld", first->pid)
                                       : basename(first->path);
    struct rank_list ranks = {0};
    array_each(process, processes) {
        rank_list_add(&ranks, (*process)->rank, (*process)->rank);
    }
    const char *words = rank_list_in_words(context->arena, &ranks);
    rank_list_free(&ranks);
    return words;
}
