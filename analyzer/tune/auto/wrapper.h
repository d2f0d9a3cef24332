/* The wrapper that `zernel optimize auto` writes: which findings it can fix from outside the script, and its text. */
#pragma once

#include "tune/data_pipeline/loader_trial.h"
#include "tune/tune.h"

/* The wrapper's fix for one finding, or the reason that it has none. */
struct wrapper_fix {
    const struct finding *finding;
    const char *code;     /* lines of the wrapper; NULL if it has none for this finding */
    const char *numerics; /* how that changes results, or NULL */
    const char *left_out; /* why it is not in the wrapper, or NULL */
    bool was_hidden;      /* the finding appeared only once the input stall was fixed */
    const char *patches;  /* those that the code calls: see job/patches.h */
};

/* Set the first three fields, and zero the rest. The caller frees `fixes`. */
struct wrapper {
    const struct loader_trial *original; /* the run of the script as it is */
    const struct auto_options *options;
    struct arena *arena;

    /* While the GPU waits for input, a faster step saves nothing, so other problems give no findings. If the plan has
     * `workers`, run the job with them, set one of these two fields, and plan again. */
    const struct run_result *with_workers;
    const char *workers_failure; /* a sentence on why workers do not help, or NULL */

    int64_t workers;
    ARRAY(struct wrapper_fix) fixes; /* one for each finding, in their order */
    size_t fix_count;                /* those not left out */
};

void wrapper_plan(struct wrapper *wrapper);

/* Removes the fix for a finding, or every fix if `id` is NULL. Returns whether there was any. */
bool wrapper_leave_out(struct wrapper *wrapper, const char *id, const char *reason);

/* Fails if `path` is the script, cannot be written, or exists and is not to be replaced. */
int wrapper_check_path(const char *path, const char *script, bool replaces, struct error *err);
int wrapper_write(struct wrapper *wrapper, const char *path, const char *script, bool replaces, struct error *err);

/* `wrapped` is the result of the wrapper's own trial. `has_traces` says whether the runs' traces were saved. */
void report_wrapper(struct report *report, const struct wrapper *wrapper, const char *script,
                    const struct run_result *wrapped, bool has_traces);
