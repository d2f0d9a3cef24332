/* A sweep as data: the series that the user asked for, how each run went, and what follows from that. */
#pragma once

#include "analysis/summary.h"

enum trial_status { TRIAL_FITS, TRIAL_OUT_OF_MEMORY, TRIAL_FAILED };

/* What a job holds of one GPU, over all its processes. */
struct gpu_memory {
    int64_t live_bytes, peak_bytes, capacity_bytes;
    int64_t used_bytes; /* the peak, or what NVML saw of everything on that GPU if that is more */
};

/* One run. Figures that its trace does not give are UNKNOWN. */
struct trial {
    int64_t batch; /* UNKNOWN if the command takes none */
    enum trial_status status;
    const char *remark; /* why it failed, or what else the reader should know; or NULL */
    const char *folder; /* of its trace, if that is kept */
    bool recovered;     /* it went on with less memory than it asked for, so may not have done the same work */
    bool has_optimizer, has_trained; /* it built an optimizer; that optimizer made a step */
    bool was_stopped;                /* before its own end */

    int64_t steps;                      /* the steady steps measured; with none, the times are of all its GPU work */
    int64_t mean_ns, median_ns, p95_ns; /* of the reference rank */
    struct gpu_memory memory;           /* of the fullest GPU */
};

/* One command, at one point of the grid of its other values. Only the batch varies within it. */
struct series {
    size_t command; /* its index in the sweep */
    named_text_list values;
    ARRAY(int64_t) batches; /* ascending; just UNKNOWN if the command takes none */
    int64_t max_batch;      /* where a search for the largest gives up; 0 if there is no search */
    ARRAY(struct trial) trials;
};

struct sweep {
    struct arena arena;
    named_text_list commands; /* each one's name and words */
    ARRAY(struct series) series;
    double headroom; /* the share of a GPU's memory that a recommended batch leaves free */
    bool simulated;
};

/* Returns the batch to run next, or 0 when the series is done. A search doubles until memory runs out, and then
 * bisects. */
int64_t series_next(const struct series *series);
size_t series_most_runs(const struct series *series);

/* The largest batch that fits is at least `fits`, and is below `too_large` unless that is 0. */
struct batch_bounds {
    int64_t fits, too_large;
    bool is_exact;    /* the next batch after `fits` ran out of memory */
    bool has_failure; /* a run failed for another reason */
};

struct batch_bounds series_bounds(const struct series *series);

/* Returns whether any run had an optimizer. If so, only a run that trained shows that its batch fits. */
bool series_trains(const struct series *series);
bool trial_fits(const struct trial *trial, const struct series *series);

/* Returns the run with the best throughput of those that leave the headroom; or NULL. */
const struct trial *series_recommended(const struct series *series, double headroom);

/* The first gives samples a second, or steps if there is no batch. The second gives the share of the GPU's memory that
 * was left free. Each is NAN if unknown. */
double trial_throughput(const struct trial *trial);
double trial_headroom(const struct trial *trial);

/* Returns a label such as "llama seq=512 batch=8". The batch may be UNKNOWN. */
const char *series_label(const struct sweep *sweep, const struct series *series, int64_t batch, struct arena *arena);

void sweep_free(struct sweep *sweep);
