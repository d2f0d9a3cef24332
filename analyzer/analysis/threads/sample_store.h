/* Keeps each thread's recent stack samples, so that a stretch of time can be looked up once it has passed. Samples must
 * be added in order of their starts. A zeroed store is empty. */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "model/interval.h"
#include "model/stack_sample.h"

struct stored_sample {
    struct stack_sample sample;
    int64_t ran_ns; /* when the thread was last known to have run, as of this sample; 0 if never */
};

struct thread_samples {
    ARRAY(struct stored_sample) list;
};

struct sample_store {
    ARRAY(struct thread_samples) threads;
    struct idmap rows; /* by process and thread */
    size_t count, count_after_pruning;
    bool has_python_stacks;
};

/* A view of one thread's samples, which is good until the store changes. */
struct sample_run {
    const struct stored_sample *items;
    size_t count;
};

void sample_store_add(struct sample_store *store, const struct stack_sample *sample);

/* Lets the store forget what ended before this time. If it is still too large, it forgets the older half. Amortized
 * O(1) for each sample. */
void sample_store_prune(struct sample_store *store, int64_t needed_from_ns);

/* Each returns the samples that overlap a time. The first is for a thread of the process itself. */
struct sample_run sample_store_find(const struct sample_store *store, uint32_t thread, struct interval time);
struct sample_run thread_samples_during(const struct thread_samples *thread, struct interval time);

void sample_store_free(struct sample_store *store);
