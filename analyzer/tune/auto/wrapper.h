/* The wrapper that `zernel optimize auto` writes: which findings it can fix from outside the script, and its text. */
#pragma once

#include "job/patches.h"
#include "tune/data_pipeline/loader_trial.h"
#include "tune/tune.h"

/* What becomes of one finding. */
struct wrapper_fix {
    const struct finding *finding;
    const char *code;     /* lines of the wrapper; NULL if it has none for this finding */
    const char *numerics; /* how that changes results, or NULL */
    const char *left_out; /* why it is not in the wrapper, or NULL */
    bool was_hidden;      /* by the input stall */
    const char *patches;  /* which the line calls */
};

/* Set the first three fields, and zero the rest. The caller frees `fixes`. */
struct wrapper {
    const struct loader_trial *original; /* the run of the script as it is */
    const struct auto_options *options;
    struct arena *arena;

    /* While the GPU waits for input, a faster step saves nothing, and so its faults are not findings. If the plan has
     * `workers`, run the job with them, set these, and plan again. */
    const struct summary *with_workers;
    const char *workers_failure; /* a sentence on why they are no use, or NULL */

    int64_t workers;
    ARRAY(struct wrapper_fix) fixes; /* one for each finding, in their order */
    size_t fix_count;                /* those not left out */
};

void wrapper_plan(struct wrapper *wrapper);

/* Takes back the fix for a finding, or with no `id` every fix. Returns whether there was any. */
bool wrapper_leave_out(struct wrapper *wrapper, const char *id, const char *reason);

/* Fails if `path` is the script, cannot be written, or exists and is not to be replaced. */
int wrapper_check_path(const char *path, const char *script, bool replaces, struct error *err);
int wrapper_write(struct wrapper *wrapper, const char *path, const char *script, bool replaces, struct error *err);

/* `wrapped` is the summary of the wrapper's own trial. `has_traces` says whether the runs' traces were saved. */
void report_wrapper(struct report *report, const struct wrapper *wrapper, const char *script,
                    const struct summary *wrapped, bool has_traces);
