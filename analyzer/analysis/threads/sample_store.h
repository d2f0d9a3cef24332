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
    ARRAY(struct interval)
    spans; /* the time that the samples of each block of threads cover, to skip those that have ended */
    size_t count, count_after_pruning;
    bool has_python_stacks;
};

/* A view of one thread's samples, which is good until the store changes. */
struct sample_run {
    const struct stored_sample *items;
    size_t count;
};

typedef ARRAY(const struct stored_sample *) sample_pointer_list;

void sample_store_add(struct sample_store *store, const struct stack_sample *sample);

/* Lets the store forget what ended before this time. If it is still too large, it forgets the older half. Amortized
 * O(1) for each sample. */
void sample_store_prune(struct sample_store *store, int64_t needed_from_ns);

/* Returns the samples that overlap a time, of one thread of the process itself. */
struct sample_run sample_store_find(const struct sample_store *store, uint32_t thread, struct interval time);

/* Replaces the list with those of all threads. */
void sample_store_find_all(const struct sample_store *store, struct interval time, sample_pointer_list *found);

void sample_store_free(struct sample_store *store);
