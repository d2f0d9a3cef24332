/* Divides the host's time in each step among its phases. The time before a call goes with that call, since the host
 * was preparing it, unless samples show other work. Threads are merged. Zeroed, it has seen nothing. */
#pragma once

#include "analysis/threads/activity_finder.h"
#include "analysis/time/phases.h"
#include "analysis/time/step_log.h"

struct host_time {
    struct step_log step_log;
    size_t cursor;
    const struct step *step; /* the step in progress, or NULL */
    int64_t clock_ns;        /* the step has been assigned up to here */
    struct phase_tracker phases;
    struct step_detail detail;
};

/* Takes each launch, copy, memset and sync. */
void host_time_add(struct host_time *time, const struct steps *steps, struct activity_finder *finder,
                   const struct call *call, uint32_t roles);

/* Adds the step in progress to the log. */
void host_time_close(struct host_time *time, const struct steps *steps);
