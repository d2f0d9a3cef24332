#include "tune/data_pipeline/loader_stats.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "findings/shared/workers.h"
#include "job/patches.h"

const char *loader_arguments(struct arena *arena, const struct loader_settings *settings) {
    return arena_printf(arena, "num_workers=%ld, pin_memory=%s, persistent_workers=%s, prefetch_factor=%s",
                        settings->workers, settings->pinned ? "True" : "False", settings->persistent ? "True" : "False",
                        settings->workers ? arena_printf(arena, "%ld", settings->prefetch) : "None");
}

static const char *tuning_call(struct arena *arena, const struct loader_settings *settings) {
    if (settings->uses_load_ahead)
        return arena_printf(arena, "load_ahead(%ld), pin_batches(), ", settings->workers);
    return arena_printf(arena, "tune_loaders(num_workers=%ld, pin_memory=%s, prefetch_factor=%ld), ", settings->workers,
                        settings->pinned ? "True" : "False", settings->prefetch);
}

const char *loader_hook(struct arena *arena, const struct loader_settings *settings) {
    const char *used = "load_ahead pin_batches tune_loaders watch_loaders after_torch";
    return patches_join(arena, used, "",
                        arena_printf(arena, "after_import_of_torch(lambda: (%swatch_loaders()))\n",
                                     settings ? tuning_call(arena, settings) : ""));
}

const char *why_workers_are_unsafe(const struct loader_stats *stats) {
    if (!has_map_style_dataset(stats))
        return "Its data is an IterableDataset, which each further worker may repeat.";
    return stats->risk == RISK_STATE ? stats->reason : NULL;
}

/* Returns the text that follows a note's first word and its numbers. */
static const char *read_numbers(const char *note, int64_t *numbers, size_t count) {
    char *rest = strchr(note, ' ');
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoll(rest, &rest, 10);
    return rest + strspn(rest, " ");
}

static void add_batch(struct loader_stats *stats, const char *note) {
    int64_t numbers[3];
    const char *reason = read_numbers(note, numbers, COUNT_OF(numbers));
    stats->batches++;
    accumulate(&stats->load_ns, numbers[0]);
    accumulate(&stats->cpu_ns, numbers[1]);
    stats->safe_batches += numbers[2] == RISK_NONE;
    if (numbers[2] > stats->risk) {
        stats->risk = (enum worker_risk)numbers[2];
        snprintf(stats->reason, sizeof stats->reason, "%.*s", (int)strcspn(reason, "\n"), reason);
    }
}

static void add_epoch(struct loader_stats *stats, const char *note) {
    int64_t numbers[5];
    read_numbers(note, numbers, COUNT_OF(numbers));
    bool is_iterable = numbers[0];
    struct loader_settings settings = {numbers[1], .pinned = numbers[2], .persistent = numbers[3],
                                       .prefetch = numbers[4]};
    bool is_first_of_kind = is_iterable ? !stats->epochs : !has_map_style_dataset(stats);
    bool is_ignored = is_iterable && has_map_style_dataset(stats);
    if (is_first_of_kind || (!is_ignored && settings.workers > stats->settings.workers))
        stats->settings = settings;
    stats->epochs++;
    stats->iterable_epochs += is_iterable;
}

/* The notes are those of patches/watch_loaders.py. */
struct loader_stats loader_stats_read(const char *notes) {
    struct loader_stats stats = {0};
    for (const char *note = notes; (note = strchr(note, '\n')); note++) {
        if (text_starts_with(note, "\nloader "))
            add_epoch(&stats, note);
        else if (text_starts_with(note, "\nbatch "))
            add_batch(&stats, note);
    }
    return stats;
}

struct input_wait input_wait_of(const struct run_result *run) {
    const struct mean_step *step = &run->tree.step;
    if (!step->group)
        return (struct input_wait){UNKNOWN, UNKNOWN};
    return (struct input_wait){step->ns,
                               step->timeline->device == UNKNOWN ? UNKNOWN : step->breakdown.category_ns[IDLE_INPUT]};
}

/* Ranks that may run on the same CPUs share them. */
static double cpus_for_each(const struct run_result *run) {
    const struct host_telemetry *own = host_of(&run->summary, run->tree.step.process);
    if (!own)
        return NAN;
    int sharers = (int)array_count_if(host, &run->summary.telemetry.hosts,
                                      host->allowed_cpus && strcmp(host->allowed_cpus, own->allowed_cpus ?: "") == 0);
    return usable_cpus(own->allowed_cpus, reading_max(&own->stats, HOST_QUOTA_CPUS)) / MAX(sharers, 1);
}

struct worker_counts worker_counts_for(const struct run_result *run, const struct loader_stats *stats) {
    double cpus = cpus_for_each(run);
    double cpu_share = stats->load_ns > 0 ? (double)MAX(stats->cpu_ns, 1) / (double)stats->load_ns : 1;
    double most = fmax(1, fmin(floor((isnan(cpus) ? 1 : cpus) / fmin(cpu_share, 1)), MAX_WORKERS));

    struct input_wait input_wait = input_wait_of(run);
    double batch_ns = (double)stats->load_ns / (double)MAX(stats->batches, 1), enough = most;
    if (input_wait.wait_ns != UNKNOWN && input_wait.step_ns > input_wait.wait_ns) {
        /* A step may take several batches. While the GPU waits, every worker is loading, so the work is at least
         * that. */
        double work_ns = fmax(batch_ns, (double)input_wait.wait_ns * (double)MAX(stats->settings.workers, 1));
        enough = (double)workers_needed((int64_t)fmin(work_ns, 0x1p62), input_wait.step_ns, input_wait.wait_ns);
    }
    return (struct worker_counts){cpus, (int64_t)most, (int64_t)fmin(enough, most)};
}
