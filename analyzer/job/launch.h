/* Runs the user's job under the shim, into a folder of its own, until it ends or has made enough steps. Ctrl-C stops
 * the job and not this program. Most commands use it through job_analyze in job.h.
 *
 * The shim goes first in LD_PRELOAD, before what is there already. The job's standard output goes to standard error,
 * so a report is never mixed with it. To stop a job, its shims are asked to finish their traces, and then its whole
 * process tree is ended (see process_tree.h). Nothing of the job is left running on return, however it ended. */
#pragma once

#include "job/workload.h"
#include "live/follow.h"

/* The job's progress. It is given a few times a second while the trace is short, and less often later. */
struct launch_progress {
    int64_t elapsed_ns;
    const struct summary *summary; /* of all the trace so far, with no findings; NULL until there is one */
    size_t steps;                  /* complete steady steps, in the process that has made the fewest */
    const char *notes;             /* see struct launch_result */
};

/* With zeroed options, the job runs to its end and its trace is temporary. */
struct launch_options {
    size_t steps;       /* stop after this many steady steps; 0 lets it finish. See enum optimizer_seen */
    int64_t timeout_ns; /* with `steps`: stop when no step has come for this long; 0 waits for ever */
    bool has_warmup;    /* if so, the first `warmup` steps are not steady; else the analysis decides */
    size_t warmup;
    struct step_options step_options;

    bool expects_training; /* wait for training steps, as for a job that has built an optimizer */

    const char *save; /* keep the run, in a new folder inside this one */
    bool is_quiet;    /* the job's output goes to job.log in the folder, its input is empty, and nothing is printed */

    const char *setting; /* "NAME=value" for the job's environment, or NULL */

    /* Python source that every Python in the job runs at start-up, before the script and before torch is imported. It
     * can leave files in $ZERNEL_JOB_FOLDER. A job that is stopped runs no atexit handlers. The job's optimizers and
     * choices of precision are watched if there is a hook, even "", or if the job may be stopped. */
    const char *hook;

    bool (*on_progress)(void *user_data, const struct launch_progress *progress); /* optional; true stops the job */
    void *user_data;
};

enum job_outcome {
    JOB_SUCCEEDED,   /* by itself, with status 0 */
    JOB_FAILED,      /* by itself, with another status or by a signal */
    JOB_STOPPED,     /* stopped: it had made its steps, or `on_progress` asked */
    JOB_TIMED_OUT,   /* stopped: no step came in time */
    JOB_INTERRUPTED, /* stopped: Ctrl-C */
};

/* A job that has built an optimizer is not stopped before that has stepped twice, since the second step is the first
 * with the optimizer's state in memory. Until then no step counts. The hook sees PyTorch's optimizers, and the trace
 * shows others. */
enum optimizer_seen { OPTIMIZER_UNSEEN, OPTIMIZER_BUILT, OPTIMIZER_STEPPED };

struct launch_result {
    enum job_outcome outcome;
    int status; /* for JOB_FAILED: as from waitpid */
    int64_t elapsed_ns;
    const char *folder; /* give this to run_analyze */
    bool has_trace;     /* false if no process of the job used CUDA */
    size_t steps;       /* the steady steps seen while it ran; a stopped job has made a few more */
    enum optimizer_seen optimizer;
    struct precision_choices choices;
    const char *notes; /* the facts that hooks recorded with patches/note.py, each after a newline */

    const char *name, *log;
    int64_t timeout_ns;
    bool is_kept;
    struct arena arena;
};

/* Fills in a zeroed result, which the caller frees either way. Fails only if the job could not be started: a missing
 * script, Python or shim, or no GPU for a script. launch_result_check says whether it ended well. */
int launch_run(const struct workload *workload, const struct launch_options *launch, struct launch_result *result,
               struct error *err);

/* Fails, with the cause, if the job failed, never used a GPU, or was stopped before it had made a step. */
int launch_result_check(struct launch_result *result, struct error *err);

/* Returns a caution for the report if the job was stopped before any optimizer had stepped; else NULL. */
const char *launch_result_caution(const struct launch_result *result);

/* Deletes the folder too, unless it was to be saved and holds a trace. Leaves the result zeroed. */
void launch_result_free(struct launch_result *result);

/* Warns on standard error that the job will be run so many times, and that its side effects repeat.
 * `at_most` is for a search, which may need fewer. */
void launch_announce(const struct workload *workload, size_t runs, bool at_most);
