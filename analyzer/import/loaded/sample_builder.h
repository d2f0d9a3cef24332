/* Makes a recording's stack samples from a detailed account of its threads.
 *
 * A silence is a millisecond or more in which a thread that submits GPU work makes no CUDA call. What lies in no
 * thread's silence is left out, and so is what lies outside the recording's extent. The rest is rounded to a grid of
 * 100 us, which keeps the proportions of time, and equal neighbours are merged. There are at most as many samples as
 * were added, plus two for each silence. */
#pragma once

#include "import/loaded/recording.h"

/* A call that can block, but returns sooner than this, is not taken to have waited. */
enum { MIN_WAIT_NS = 50000 };

struct loaded_thread {
    bool submits_work;
    bool shows_anything; /* some sample that was kept has a state or a stack */
    int64_t last_call_end_ns;
    interval_set silences;
    struct stack_sample pending; /* the next may lengthen it */
};

struct sample_builder {
    struct recording *recording;
    struct interval extent;
    interval_set silences; /* of all threads */
    ARRAY(struct loaded_thread) threads;
    struct idmap thread_ids;
};

/* The recording's calls must be sorted. */
void sample_builder_start(struct sample_builder *builder, struct recording *recording);

bool sample_builder_thread_submits(struct sample_builder *builder, uint32_t thread);

/* Returns the thread's own silence that holds this time, or else the time between two of them that does. */
struct interval sample_builder_stretch_at(struct sample_builder *builder, uint32_t thread, int64_t time_ns);

/* A thread's samples must come in order, and not overlap. The builder fills in the thread's name. */
void sample_builder_add(struct sample_builder *builder, struct stack_sample sample);

/* Drops the threads of which nothing is known, sorts the recording's samples, and frees the builder. */
void sample_builder_finish(struct sample_builder *builder);
