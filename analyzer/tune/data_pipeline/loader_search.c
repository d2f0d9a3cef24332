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
static const struct entry *leader_among(const struct contest *contest, size_t count) {
    const struct entry *first = contest->entries, *leader = first;
    for (const struct entry *entry = first + 1; entry < first + count; entry++)
        leader = beats(entry, leader) && beats(entry, first) ? entry : leader;
    return leader;
}

const struct entry *contest_winner(const struct contest *contest) {
    const struct entry *leader = leader_among(contest, contest->count);
    return leader == contest->entries ? NULL : leader;
}

static bool was_tried(const struct contest *contest, struct loader_settings settings) {
    for (const struct entry *entry = contest->entries; entry < contest->entries + contest->count; entry++) {
        struct loader_settings other = entry->settings;
        if (other.workers == settings.workers && other.pinned == settings.pinned &&
            (!other.workers || other.prefetch == settings.prefetch))
            return true;
    }
    return false;
}

/* The entries that lead the list and differ only in their workers. */
static size_t first_round(const struct contest *contest) {
    size_t count = 1;
    while (count < contest->count && contest->entries[count].settings.pinned &&
           contest->entries[count].settings.prefetch == DEFAULT_PREFETCH)
        count++;
    return count;
}

bool contest_next(const struct contest *contest, struct loader_settings *settings) {
    struct worker_counts counts = worker_counts_for(contest->entries[0].summary, &contest->loading);
    struct loader_settings best = leader_among(contest, first_round(contest))->settings;
    int64_t own = contest->loading.settings.workers, top = MIN(2 * counts.enough, counts.most);
    bool can_add = !loading_why_no_workers(&contest->loading);
    const struct loader_settings candidates[MAX_ENTRIES - 1] = {
        {can_add ? (top + 3) / 4 : own, DEFAULT_PREFETCH, .pinned = true},
        {can_add ? (top + 1) / 2 : own, DEFAULT_PREFETCH, .pinned = true},
        {can_add ? top : own, DEFAULT_PREFETCH, .pinned = true},
        {best.workers, best.prefetch, .pinned = false},
        {best.workers, 2 * (int64_t)DEFAULT_PREFETCH, .pinned = true},
    };
    for (size_t i = 0; i < COUNT_OF(candidates) && contest->count < MAX_ENTRIES; i++) {
        *settings = candidates[i];
        settings->persistent = contest->loading.settings.persistent;
        if (!was_tried(contest, *settings))
            return true;
    }
    return false;
}
