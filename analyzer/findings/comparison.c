#include "findings/comparison.h"

#include <ctype.h>

#include "base/rank_list.h"

static const struct site *keep_site(struct comparison *comparison, const struct rank_record *record,
                                    const struct rank_site *kept, const struct site *library) {
    const char *label = rank_record_text(record, kept->label) ?: "";
    const struct site **known = array_at(&comparison->sites, strtab_id(&comparison->site_labels, label));
    if (!*known) {
        struct site *site = arena_alloc(&comparison->summary->arena, sizeof *site);
        *site = (struct site){label,
                              rank_record_text(record, kept->kind),
                              rank_record_text(record, kept->function),
                              rank_record_text(record, kept->file),
                              rank_record_text(record, kept->module),
                              kept->line,
                              library};
        *known = site;
    }
    return *known;
}

const struct site *comparison_site(struct comparison *comparison, const struct process_summary *process,
                                   uint32_t number) {
    if (!number)
        return NULL;
    const struct rank_record *record = &process->record;
    const struct rank_site *site = &record->sites.items[number - 1];
    return keep_site(comparison, record, site,
                     site->library ? keep_site(comparison, record, &record->sites.items[site->library - 1], NULL)
                                   : NULL);
}

/* Processes with no rank come first, so the first says whether all have one. */
const char *comparison_names(struct comparison *comparison, const process_list *processes) {
    const struct process_summary *first = processes->items[0];
    if (first->rank < 0)
        return processes->count > 1    ? WORDS(comparison, "%zu processes", processes->count)
               : first->pid != UNKNOWN ? WORDS(comparison, "pid %ld", first->pid)
                                       : basename(first->path);
    struct rank_list ranks = {0};
    array_each(process, processes) {
        rank_list_add(&ranks, (*process)->rank, (*process)->rank);
    }
    const char *words = rank_list_in_words(&comparison->summary->arena, &ranks);
    rank_list_free(&ranks);
    return words;
}

const char *comparison_capital(struct comparison *comparison, const char *text) {
    return WORDS(comparison, "%c%s", toupper((unsigned char)*text), text + !!*text);
}

void comparison_free(struct comparison *comparison) {
    matching_free(&comparison->matching);
    strtab_free(&comparison->site_labels);
    array_free(&comparison->sites);
}
