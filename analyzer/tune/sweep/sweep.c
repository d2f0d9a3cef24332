#include "tune/sweep/sweep.h"

#include <math.h>

bool series_trains(const struct series *series) {
    return array_find(trial, &series->trials, trial->has_optimizer);
}

bool trial_fits(const struct trial *trial, const struct series *series) {
    return trial->status == TRIAL_FITS && (trial->has_trained || !series_trains(series));
}

struct batch_bounds series_bounds(const struct series *series) {
    struct batch_bounds bounds = {0};
    array_each(trial, &series->trials) {
        bounds.fits = trial_fits(trial, series) ? MAX(bounds.fits, trial->batch) : bounds.fits;
        bounds.has_failure |= trial->status != TRIAL_OUT_OF_MEMORY && !trial_fits(trial, series);
    }
    array_each(trial, &series->trials) {
        if (trial->status == TRIAL_OUT_OF_MEMORY && trial->batch > bounds.fits)
            bounds.too_large = MIN(bounds.too_large ?: INT64_MAX, trial->batch);
    }
    bounds.is_exact = bounds.too_large == bounds.fits + 1;
    return bounds;
}

int64_t series_next(const struct series *series) {
    size_t done = series->trials.count;
    int64_t listed = done < series->batches.count ? series->batches.items[done] : 0;
    if (!series->max_batch)
        return listed;
    struct batch_bounds bounds = series_bounds(series);
    /* A failure of another kind says nothing about memory, so the search cannot go on from it. */
    if (bounds.has_failure)
        return bounds.too_large ? 0 : listed;
    if (bounds.too_large)
        return bounds.too_large - bounds.fits > 1 ? (bounds.fits + bounds.too_large) / 2 : 0;
    return listed ?: bounds.fits < series->max_batch ? MIN(2 * bounds.fits, series->max_batch) : 0;
}

static size_t bisection_steps(int64_t gap) {
    return gap > 1 ? (size_t)(64 - __builtin_clzll((uint64_t)gap - 1)) : 0;
}

size_t series_most_runs(const struct series *series) {
    size_t runs = 0, most = series->batches.count;
    for (int64_t fits = 0; series->max_batch && (runs < series->batches.count || fits < series->max_batch);) {
        int64_t batch = runs < series->batches.count ? series->batches.items[runs] : MIN(2 * fits, series->max_batch);
        runs++;
        most = MAX(most, runs + bisection_steps(batch - fits));
        fits = batch;
    }
    return most;
}

double trial_throughput(const struct trial *trial) {
    return trial->mean_ns > 0 ? 1e9 * (double)MAX(trial->batch, 1) / (double)trial->mean_ns : NAN;
}

double trial_headroom(const struct trial *trial) {
    struct gpu_memory memory = trial->memory;
    return memory.capacity_bytes > 0 ? fmax(1 - (double)memory.used_bytes / (double)memory.capacity_bytes, 0) : NAN;
}

/* A step's rate cannot be compared with a whole run's, so runs with steps come first. */
static int compare_trials(const struct trial *a, const struct trial *b) {
    return COMPARE(a->steps > 0, b->steps > 0) ?: COMPARE(trial_throughput(a), trial_throughput(b));
}

const struct trial *series_recommended(const struct series *series, double headroom) {
    const struct trial *best = NULL;
    array_each(trial, &series->trials) {
        bool is_comparable = trial_fits(trial, series) && !trial->recovered && trial->mean_ns > 0;
        if (is_comparable && trial_headroom(trial) >= headroom && (!best || compare_trials(trial, best) > 0))
            best = trial;
    }
    return best;
}

const char *series_label(const struct sweep *sweep, const struct series *series, int64_t batch, struct arena *arena) {
    const char *label = sweep->commands.count > 1 ? sweep->commands.items[series->command].name : "";
    array_each(value, &series->values) {
        label = arena_printf(arena, "%s%s%s=%s", label, *label ? " " : "", value->name, value->value);
    }
    return batch == UNKNOWN ? label : arena_printf(arena, "%s%sbatch=%ld", label, *label ? " " : "", batch);
}

void sweep_free(struct sweep *sweep) {
    array_each(series, &sweep->series) {
        array_free(&series->values);
        array_free(&series->batches);
        array_free(&series->trials);
    }
    array_free(&sweep->series);
    array_free(&sweep->commands);
    arena_free(&sweep->arena);
}
