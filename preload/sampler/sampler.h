/* Samples what every thread is doing while a launching thread makes no CUDA call, and what descendants are doing while
 * it waits. It sends no signal, takes no GIL, and reads other threads' memory only through system calls.
 *
 * launchers.h finds the silences, pace.h decides when to look, look.h reads the threads, and rows.h writes what was
 * found. All of it runs on one thread: sources/sampler_source.c has that. */
#ifndef ZERNEL_SAMPLER_SAMPLER_H
#define ZERNEL_SAMPLER_SAMPLER_H

#include "../record/gpu_gaps.h"

/* On the job's thread, when it first uses CUDA. */
void sampler_open(void);

/* The rest is for the sampler's thread. It calls this first, once. */
void sampler_prepare(void);

void sampler_begin(void);

/* Looks if that is due, and returns when to call again. `spent_ns` is the thread's CPU time since the last call. */
int64_t sampler_wake(enum gpu_gaps gaps, int64_t spent_ns);

/* Each queues the open rows. */
void sampler_flush(void);
void sampler_end(void);

#endif
