#include "tune/data_pipeline/loader_search.h"

struct step_change trial_change(const struct loader_trial *from, const struct loader_trial *to) {
    struct step_change change = {.by[STATISTIC_MEAN] = {UNKNOWN, UNKNOWN, NAN, NAN, NAN}};
    if (!from->run || !to->run)
        return change;
    struct diff diff = {.run_noise = DEFAULT_RUN_NOISE};
    array_push(&diff.runs[SIDE_A], from->run);
    array_push(&diff.runs[SIDE_B], to->run);
    diff_compare(&diff);
    if (diff.by_step && diff.changes.count)
        change = diff.changes.items[0];
    diff_free(&diff);
    return change;
}

static bool is_faster_than(const struct loader_trial *trial, const struct loader_trial *other) {
    return trial_change(other, trial).verdict == VERDICT_FASTER;
}

/* A trial must beat the best so far to replace it, so the fewest workers and the simplest settings win a tie. */
static const struct loader_trial *best_among(const struct loader_search *search, size_t count) {
    const struct loader_trial *first = search->trials, *best = first;
    for (const struct loader_trial *trial = first + 1; trial < first + count; trial++)
        best = is_faster_than(trial, best) && is_faster_than(trial, first) ? trial : best;
    return best;
}

const struct loader_trial *loader_search_winner(const struct loader_search *search) {
    const struct loader_trial *best = best_among(search, search->count);
    return best == search->trials ? NULL : best;
}

static bool was_tried(const struct loader_search *search, struct loader_settings settings) {
    return array_find(trial, array_view(search->trials, search->count),
                      trial->settings.workers == settings.workers && trial->settings.pinned == settings.pinned &&
                          (!settings.workers || trial->settings.prefetch == settings.prefetch));
}

/* Counts the first trials, which differ only in their workers. */
static size_t count_worker_trials(const struct loader_search *search) {
    size_t count = 1;
    while (count < search->count && search->trials[count].settings.pinned &&
           search->trials[count].settings.prefetch == DEFAULT_PREFETCH)
        count++;
    return count;
}

/* Returns false when there is nothing more to try. */
static bool next_settings(const struct loader_search *search, struct loader_settings *settings) {
    struct worker_counts counts = worker_counts_for(search->trials[0].run, &search->trials[0].stats);
    struct loader_settings best = best_among(search, count_worker_trials(search))->settings;
    int64_t own = search->trials[0].stats.settings.workers, top = MIN(2 * counts.enough, counts.most);
    bool can_add = !why_workers_are_unsafe(&search->trials[0].stats);
    const struct loader_settings candidates[MAX_TRIALS - 1] = {
        {can_add ? (top + 3) / 4 : own, DEFAULT_PREFETCH, .pinned = true},
        {can_add ? (top + 1) / 2 : own, DEFAULT_PREFETCH, .pinned = true},
        {can_add ? top : own, DEFAULT_PREFETCH, .pinned = true},
        {best.workers, best.prefetch, .pinned = false},
        {best.workers, 2 * (int64_t)DEFAULT_PREFETCH, .pinned = true},
    };
    for (size_t i = 0; i < COUNT_OF(candidates) && search->count < MAX_TRIALS; i++) {
        *settings = candidates[i];
        settings->persistent = search->trials[0].stats.settings.persistent;
        if (!was_tried(search, *settings))
            return true;
    }
    return false;
}

int loader_search_run(struct loader_search *search, struct job *job, struct error *err) {
    if (!workload_command(&job->workload, &job->arena, err))
        return -1;
    launch_announce(&job->workload, MAX_TRIALS, true);
    struct loader_trial *trial = search->trials;
    if (loader_trial_run(trial, job, &job->workload, NULL, err) < 0)
        return -1;
    search->count = 1;
    if (!trial->stats.epochs || input_wait_of(trial->run).step_ns == UNKNOWN)
        return 0;
    for (struct loader_settings next; !trial->was_interrupted && next_settings(search, &next);) {
        trial = &search->trials[search->count++];
        loader_trial_run(trial, job, &job->workload, &next, &(struct error){0}); /* the report shows a failure */
    }
    return 0;
}
