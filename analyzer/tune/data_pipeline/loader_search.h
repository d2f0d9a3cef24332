/* Runs of one job under several DataLoader settings: which to try next, which wins, and the report of it. */
#pragma once

#include "diff/diff.h"
#include "report/report.h"
#include "tune/data_pipeline/loader_stats.h"

enum { MAX_ENTRIES = 6 };

struct entry {
    struct loader_settings settings;
    const struct summary *summary; /* NULL if it failed */
    const char *failure;
};

/* The first entry is the job as it is. It borrows from them all. */
struct loader_search {
    struct loader_stats stats; /* of the first */
    struct entry entries[MAX_ENTRIES];
    size_t count;
};

/* Counts of workers come first, and then variations on the best. Returns false when there is nothing more to try. */
bool loader_search_next(const struct loader_search *search, struct loader_settings *settings);

/* From one to the other. The verdict is unknown if either failed, or has too few steps. */
struct step_change entry_change(const struct entry *from, const struct entry *to);

/* Of those that are faster than the first beyond the noise, the earliest that none beats in that way; or NULL. */
const struct entry *loader_search_winner(const struct loader_search *search);

void loader_search_report(struct report *report, const struct loader_search *search, bool can_rerun);
