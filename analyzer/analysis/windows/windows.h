/* Picks one process's windows, collects their events as the slices pass, and keeps them in its summary. */
#pragma once

#include "analysis/windows/pick.h"
#include "analysis/windows/window_collector.h"

/* A zeroed keeper has seen nothing. */
struct window_keeper {
    bool begun;
    struct step_run runs[WINDOW_KIND_COUNT];
    struct window_collector collectors[WINDOW_KIND_COUNT];
    struct histogram early_launches;

    /* These are for a process with no steps. */
    struct window_collector later;
    size_t calls, next_try;
};

/* `idle` holds the stretches of idle time that the slice's ops ended. */
void window_keeper_add(struct window_keeper *keeper, const struct steps *steps, const struct slice *slice,
                       const idle_log *idle);

/* `kinds` holds each step's final enum step_kind. */
void window_keeper_finish(struct window_keeper *keeper, struct analysis_context *context, const uint8_t *kinds);

void window_keeper_free(struct window_keeper *keeper);
