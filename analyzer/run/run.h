/* Reads the traces that the user named and analyses every process in them, several at a time. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/error.h"
#include "findings/what_if.h"
#include "symbols/native/symbol_files.h"

/* Is shown the selected events of one process after another, each once it has been analysed. The context is as it is
 * while finishing, and lasts until `end`. */
struct visitor {
    void (*begin)(void *user_data, struct analysis_context *context);
    void (*take)(void *user_data, const struct slice *slice);
    void (*end)(void *user_data);
    void *user_data;
};

/* Zeroed, it gives the defaults. */
struct run_options {
    struct selection selection; /* the summary borrows its strings */
    struct step_options steps;
    struct symbol_files symbols;
    bool wants_profile;            /* see analysis/hotspots/profile.h */
    bool wants_timeline;           /* windows keep their idle time too */
    const struct visitor *visitor; /* optional */
    bool is_live;                  /* see struct input */
    struct what_ifs what_ifs;
    struct precision_choices choices;

    /* No result depends on these. */
    size_t slice_events;
    size_t threads; /* 0 for every core */
    FILE *terminal; /* where long work shows its progress */
};

/* Fills in a zeroed summary, and sorts it. The caller frees the summary, even after a failure. */
int run_analyze(const char *const *paths, size_t path_count, const struct run_options *options, struct summary *summary,
                struct error *err);

struct discovery;

/* The same for one process of a discovery, as if there were no others, and with no comparison of ranks. */
int run_analyze_alone(const struct discovery *discovery, size_t index, const struct run_options *options,
                      struct summary *summary, struct error *err);
