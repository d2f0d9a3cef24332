/* Whether jobs can be traced on this machine, and how to mend it if not. A new check is a function and a row. */
#pragma once

#include "job/environment.h"
#include "job/launch.h"

enum check_status {
    CHECK_OK,
    CHECK_WARNING, /* a trace would lack something, but have GPU times */
    CHECK_FAILED,
    CHECK_SKIPPED, /* as an earlier one failed */
};

struct check {
    enum check_status status;
    const char *found;
    const char *fix; /* for a warning or a failure */
    const char *name;
};

/* The caller sets the first two, and zeroes the rest. */
struct diagnostics {
    const char *python;             /* as in a workload */
    __typeof__(launch_run) *launch; /* launch_run, or that with Ctrl-C seen to */

    ARRAY(struct check) checks;
    const char *shim; /* NULL if it is missing */
    struct environment machine;
    bool is_traced;
    struct summary probe; /* of the job in probe.h, if that was traced */
    struct arena arena;
};

/* Starts CUDA in this process, and a short job under the shim. */
void diagnostics_run(struct diagnostics *diagnostics);
void diagnostics_free(struct diagnostics *diagnostics);
