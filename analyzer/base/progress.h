/* A progress bar on one line of a terminal. The work is divided into tasks of known weight, which may run on different
 * threads, and each task into phases. The bar is redrawn when the percentage changes, so reporting often is cheap. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

struct progress_bar {
    FILE *out; /* NULL draws nothing */
    pthread_mutex_t lock;
    double total, done;
    int percent; /* as drawn */
};

/* A task, which one thread at a time may update. Set the first two fields. */
struct progress {
    struct progress_bar *bar;
    double weight;
    double done, phase_start, phase_weight;
};

void progress_bar_begin(struct progress_bar *bar, FILE *out, double total_weight);

/* Leaves the line empty. */
void progress_bar_end(struct progress_bar *bar);

/* Begins a phase with this share of what is left of the task. A phase that never reports uses none of it. */
void progress_phase(struct progress *task, double share);

/* Says how far the phase has come. The task may be NULL. */
void progress_report(struct progress *task, int64_t done, int64_t total);
