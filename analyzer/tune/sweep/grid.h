/* The values that a sweep gives one command, and the command with them filled in. A value only ever becomes part of
 * the one argument that names it: no shell sees it, and it is not searched for further names. */
#pragma once

#include "job/workload.h"
#include "tune/sweep/sweep.h"

enum { MAX_SWEEP_RUNS = 10000, MAX_BATCH = 1 << 30 };

struct axis {
    const char *name; /* in which - and _ are alike */
    const char **values;
    size_t count;
};

/* A zeroed grid has no values. */
struct value_grid {
    ARRAY(int64_t) batches;
    ARRAY(struct axis) axes;
};

/* Takes a name and its values, which commas separate. Those of "batch" must be counts. */
int value_grid_add(struct value_grid *grid, const char *name, const char *list, struct arena *arena, struct error *err);

/* Returns whether a word holds `{name}`. */
bool word_has_placeholder(const char *word, const char *name);

/* Adds a series for each point of the grid, for the command that the sweep gets next. Fails if the command leaves a
 * value unused, or there are too many. */
int value_grid_expand(const struct value_grid *grid, const struct workload *workload, int64_t max_batch,
                      struct sweep *sweep, struct error *err);

void value_grid_free(struct value_grid *grid);

/* Returns the workload with its {names} replaced by their values. Braces around any other name stay as they are. */
struct workload workload_filled(const struct workload *workload, const struct series *series, int64_t batch,
                                struct arena *arena);
