/* `zernel watch`: shows a growing trace again and again, on the screen or in a file for Prometheus. */
#pragma once

#include "render/output.h"
#include "run/run.h"

struct watch {
    struct output output;
    const char *prometheus; /* the file to keep up to date, or NULL */
    int64_t interval_ns;
    size_t count; /* of refreshes; 0 goes on until q or Ctrl-C */
    bool is_quiet;
};

/* A NULL path means the default trace. The figures cover options->selection.last_ns. */
int watch_run(const struct watch *watch, const char *path, const struct run_options *options, struct error *err);
