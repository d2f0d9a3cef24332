/* Reads the traces that the user named and analyses every process in them, several at a time. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/error.h"
#include "run/result.h"
#include "symbols/native/symbol_files.h"

/* Zeroed options are the defaults. */
struct run_options {
    struct selection selection; /* the summary borrows its strings */
    struct step_options steps;
    struct symbol_files symbols;
    bool wants_flame_graph; /* see analysis/hotspots/flame_graph.h */
    bool wants_timeline;    /* windows keep their idle time too */
    struct optional_analysis optional;
    bool is_live; /* see struct input */
    struct what_ifs what_ifs;
    struct precision_choices choices;

    /* No result depends on these. */
    size_t slice_events;
    size_t threads; /* 0 for every core */
    FILE *terminal; /* where long work shows its progress */
};

/* Fills in a zeroed result. The caller frees it, even after a failure. */
int run_analyze(const char *const *paths, size_t path_count, const struct run_options *options, struct run_result *run,
                struct error *err);

struct discovery;

/* Does the same for one process of a discovery, as if there were no others, and without the rules on the whole run. */
int run_analyze_alone(const struct discovery *discovery, size_t index, const struct run_options *options,
                      struct run_result *run, struct error *err);
