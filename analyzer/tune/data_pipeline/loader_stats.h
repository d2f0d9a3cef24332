/* Statistics on a job's DataLoaders, which a trace lacks. A start-up hook notes them, and can change their settings. */
#pragma once

#include "run/result.h"

enum { DEFAULT_PREFETCH = 2, MAX_REASON_BYTES = 2048 };

struct loader_settings {
    int64_t workers, prefetch; /* batches for each worker */
    bool pinned, persistent;   /* persistence is the job's own, and is never changed */
    bool uses_load_ahead;      /* the workers come from load_ahead.py, and stop if they would change the data */
};

/* Why a dataset may give other samples in workers, from the least serious to the most. See patches/loading_check.py. */
enum worker_risk { RISK_NONE, RISK_SIZE, RISK_RANDOM, RISK_UNSEEN, RISK_STATE };

struct loader_stats {
    int64_t epochs, iterable_epochs;  /* started over any DataLoader, and over those of an IterableDataset */
    struct loader_settings settings;  /* of the DataLoader with the most workers, preferring a map-style dataset */
    int64_t batches, load_ns, cpu_ns; /* none are counted for an IterableDataset */
    int64_t safe_batches;             /* batches loaded with no risk seen */
    enum worker_risk risk;            /* the most serious of any DataLoader */
    char reason[MAX_REASON_BYTES];    /* a sentence on that risk */
};

/* Returns the hook for `struct launch_options`. With no settings, it only watches the DataLoaders. */
const char *loader_hook(struct arena *arena, const struct loader_settings *settings);

/* Reads the hook's lines among a job's notes: see struct launch_result. */
struct loader_stats loader_stats_read(const char *notes);

static inline bool has_map_style_dataset(const struct loader_stats *stats) {
    return stats->epochs > stats->iterable_epochs;
}

/* Returns a sentence on why a DataLoader's `num_workers` must stay as it is, or NULL if it may change. */
const char *why_workers_are_unsafe(const struct loader_stats *stats);

/* Returns the settings as DataLoader takes them: "num_workers=4, pin_memory=True, ...". */
const char *loader_arguments(struct arena *arena, const struct loader_settings *settings);

/* The time tree's step, and its wait for input. Both are UNKNOWN if there are no steps. */
struct input_wait {
    int64_t step_ns, wait_ns;
};

struct input_wait input_wait_of(const struct run_result *run);

struct worker_counts {
    double cpus;    /* that each process of the job may use; NAN if unknown */
    int64_t most;   /* that those CPUs can keep busy, which is more than one each if loading mostly waits */
    int64_t enough; /* from workers_needed, but no more than `most` */
};

struct worker_counts worker_counts_for(const struct run_result *run, const struct loader_stats *stats);
