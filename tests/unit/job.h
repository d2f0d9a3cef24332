/* A made-up job that plays into a fake trace: a host that makes one call after another, and one stream that runs them.
 */
#pragma once

#include "fake_trace.h"

enum { US = 1000, MS = 1000 * US };

struct job {
    struct fake_trace *fake;
    int64_t host_now_ns;       /* the host's clock; add to it for host work */
    int64_t device_free_at_ns; /* when the last queued op ends */
    int64_t call_ns;           /* how long calls take from now on */
    int64_t op_ns;             /* how long kernels and copies take from now on */
    uint32_t thread, stack;    /* of the calls from now on */
    uint32_t grid_blocks;      /* how many thread blocks kernels have from now on */
};

/* Empties the fake trace. Calls take 4 us, the host 2 us between them, and ops 20 us. */
struct job job_begin(void **state);

/* Plays the words `repeats` times. A word launches a kernel of that name, except for these:
 *   upload_4b, upload_8b, upload_1mb, download_4b   a copy of that size, and then a sync
 *   sync, graph, malloc                             that call
 *   @1, @2                                          the words that follow run on that thread
 */
void job_play(struct job *job, int repeats, const char *words);

/* Plays the words as one step, marked as PyTorch's profiler does, so that a test need not rely on detection. The step
 * begins with `pause_ns` of host work. To build a step of several parts, play them and then mark them. */
void job_step(struct job *job, int64_t pause_ns, const char *words);
void job_mark_step(struct job *job, int64_t start_ns);

/* The first adds a stack sample of any thread, from now on. The second has the job's own thread spend that time.
 * Thread 1 is named MainThread, and the others helper. */
struct stack_sample *job_sample(struct job *job, uint32_t thread, int64_t ns, enum thread_state state, uint32_t stack);
struct stack_sample *job_spend(struct job *job, int64_t ns, enum thread_state state, uint32_t stack);

/* Makes any other call, on the job's thread and with its stack. The name decides the call's kind. */
struct call *job_call(struct job *job, const char *name);

/* Each step's kind by its first letter, in capitals if it is warm-up. Good until the next call. */
const char *job_step_kinds(struct job *job);

/* After an analysis. */
const struct device_timeline *job_timeline(const struct job *job);
