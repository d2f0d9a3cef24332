/* One look at the threads of one process. A thread that is blocked and has not run since the last look is not read. */
#ifndef ZERNEL_SAMPLER_LOOK_H
#define ZERNEL_SAMPLER_LOOK_H

#include "launchers.h"
#include "threads.h"

struct look {
    int64_t since_ns, now_ns; /* it stands for this time, less any before the process's last look */
    bool is_urgent;
    const struct launchers *launchers; /* NULL for a descendant; a silent one's look goes back to its own silence */
};

/* Adds to each thread's rows. Returns whether any thread had run. */
bool look_at_process(struct sampled_process *process, const struct look *look);

#endif
