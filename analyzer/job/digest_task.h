/* `zernel digest`: writes a digest for each process in this task's share of a run. */
#pragma once

#include "run/discover.h"
#include "run/run.h"

#define DEFAULT_DIGEST_FOLDER "digests"

/* The caller sets the first two fields, and zeroes the rest. */
struct digest_task {
    const char *folder; /* NULL for the default, in which no digest is replaced */
    bool is_local;      /* each node sees only its own traces */

    size_t written;
    int64_t written_bytes;
};

/* Prints what was written. */
int digest_task_run(struct digest_task *task, struct discovery *run, const struct run_options *options,
                    struct error *err);
