#include "tune/data_pipeline/loader_search.h"

struct step_change entry_change(const struct entry *from, const struct entry *to) {
    struct step_change change = {.by[STATISTIC_MEAN] = {UNKNOWN, UNKNOWN, NAN, NAN, NAN}};
    if (!from->summary || !to->summary)
        return change;
    struct diff diff = {.run_noise = DEFAULT_RUN_NOISE};
    array_push(&diff.runs[SIDE_A], from->summary);
    array_push(&diff.runs[SIDE_B], to->summary);
    diff_compare(&diff);
    if (diff.by_step && diff.changes.count)
        change = diff.changes.items[0];
    diff_free(&diff);
    return change;
}

static bool beats(const struct entry *entry, const struct entry *other) {
    return entry_change(other, entry).verdict == VERDICT_FASTER;
}

/* An entry displaces the leader only by beating it, and so the fewest workers and the plainest settings win a tie. */
static const struct entry *leader_among(const struct loader_search *search, size_t count) {
    const struct entry *first = search->entries, *leader = first;
    for (const struct entry *entry = first + 1; entry < first + count; entry++)
        leader = beats(entry, leader) && beats(entry, first) ? entry : leader;
    return leader;
}

const struct entry *loader_search_winner(const struct loader_search *search) {
    const struct entry *leader = leader_among(search, search->count);
    return leader == search->entries ? NULL : leader;
}

static bool was_tried(const struct loader_search *search, struct loader_settings settings) {
    for (const struct entry *entry = search->entries; entry < search->entries + search->count; entry++) {
        struct loader_settings other = entry->settings;
        if (other.workers == settings.workers && other.pinned == settings.pinned &&
            (!other.workers || other.prefetch == settings.prefetch))
            return true;
    }
    return false;
}

/* The entries that lead the list and differ only in their workers. */
static size_t first_round(const struct loader_search *search) {
    size_t count = 1;
    while (count < search->count && search->entries[count].settings.pinned &&
           search->entries[count].settings.prefetch == DEFAULT_PREFETCH)
        count++;
    return count;
}

bool loader_search_next(const struct loader_search *search, struct loader_settings *settings) {
    struct worker_counts counts = worker_counts_for(search->entries[0].summary, &search->stats);
    struct loader_settings best = leader_among(search, first_round(search))->settings;
    int64_t own = search->stats.settings.workers, top = MIN(2 * counts.enough, counts.most);
    bool can_add = !why_workers_are_unsafe(&search->stats);
    const struct loader_settings candidates[MAX_ENTRIES - 1] = {
        {can_add ? (top + 3) / 4 : own, DEFAULT_PREFETCH, .pinned = true},
        {can_add ? (top + 1) / 2 : own, DEFAULT_PREFETCH, .pinned = true},
        {can_add ? top : own, DEFAULT_PREFETCH, .pinned = true},
        {best.workers, best.prefetch, .pinned = false},
        {best.workers, 2 * (int64_t)DEFAULT_PREFETCH, .pinned = true},
    };
    for (size_t i = 0; i < COUNT_OF(candidates) && search->count < MAX_ENTRIES; i++) {
        *settings = candidates[i];
        settings->persistent = search->stats.settings.persistent;
        if (!was_tried(search, *settings))
            return true;
    }
    return false;
}
