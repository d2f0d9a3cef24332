/* `zernel clean`: deletes old runs from trace.d/ and zernel-runs/. */
#pragma once

#include "base/error.h"
#include "report/report.h"

struct clean_options {
    size_t keep; /* how many of the latest runs */
    int64_t older_than_ns;
    bool is_dry_run;
};

/* In a dry run, `deleted` counts the runs that would be. */
struct clean_totals {
    size_t deleted, kept, failed;
    int64_t deleted_bytes, kept_bytes;
};

/* Stops at the first folder that cannot be read. The report and the totals cover the folders before it. */
int clean_folders(const struct clean_options *options, const char *const *folders, size_t count, struct report *report,
                  struct clean_totals *totals, struct error *err);
