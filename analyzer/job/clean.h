/* `zernel clean`: deletes old runs from trace.d/ and zernel-runs/. */
#pragma once

#include "base/error.h"
#include "render/output.h"

struct clean_options {
    size_t keep; /* how many of the latest runs */
    int64_t older_than_ns;
    bool is_dry_run;
};

/* Stops at the first folder that cannot be read, and writes the report. Returns 1 if a run could not be deleted. */
int clean_folders(const struct clean_options *options, const char *const *folders, size_t count,
                  const struct output *output, struct report *report, struct error *err);
