/* Which of a job's steps --steps and --warmup ask for. This decides when the job stops and which steps are selected.
 * Their time comes from the time tree of that selection. */
#pragma once

#include "job/launch.h"

struct steady_steps {
    size_t count;         /* 0 if there are none */
    uint32_t first, last; /* their indices */
    bool is_training;     /* they have a backward pass or an optimizer */
    bool has_update;      /* an optimizer's kernels are among them */
    bool lacks_ranks;     /* fewer processes have steps than the job has ranks */
};

/* Returns the steps after the warm-up, and no more than `launch->steps` if that is set, in the process that has made
 * the fewest. In a run that trains, only training steps count, for the warm-up too. Processes with none that count are
 * ignored, and so is the last step of a trace that `is_cut`, since it may be partial. */
struct steady_steps steady_steps_of(const struct summary *summary, const struct launch_options *launch, bool is_cut);
