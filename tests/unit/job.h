/* A made-up job that plays into a sketch: a host that makes one call after another, and one stream that runs them. */
#pragma once

#include "sketch.h"

enum { US = 1000, MS = 1000 * US };

struct job {
    struct sketch *sketch;
    int64_t host_ns, device_ns;
    int64_t kernel_ns; /* how long kernels take from now on */
    uint32_t thread, stack, blocks;
};

/* Empties the sketch. Calls take 4 us, the host 2 us between them, and kernels 20 us. */
struct job job_begin(void **state);

/* Plays each word as many times as asked. These are special, and any other is a kernel's name:
 *   up, batch   a blocking upload of 8 bytes, or of 1 MB
 *   down, echo  a blocking download of 4 bytes, or an upload of as many
 *   sync, graph, malloc
 *   @1, @2      go on from that thread */
void job_play(struct job *job, int times, const char *words);

/* Each step's kind by its first letter, in capitals if it is warm-up. Good until the next call. */
const char *job_kinds(struct job *job);

/* After an analysis. */
const struct device_timeline *job_timeline(const struct job *job);
