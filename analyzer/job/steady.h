/* Which of a run's steps count as steady. */
#pragma once

#include "job/launch.h"

struct steady_steps {
    size_t count;         /* 0 if there are none */
    uint32_t first, last; /* their indices */
    bool is_training;     /* they have a backward pass or an optimizer */
    bool has_update;      /* an optimizer's kernels are among them */
    bool lacks_ranks;     /* fewer processes have steps than the job has ranks */
};

/* Goes through a timeline's steady steps. In a run that trains, only its training steps count, for the warm-up too. */
struct steady_iterator {
    const struct device_timeline *timeline;
    const struct launch_options *launch;
    bool is_cut, only_training, has_trained;
    size_t position, counted;
};

struct steady_iterator steady_iterator_start(const struct summary *summary, const struct device_timeline *timeline,
                                             const struct launch_options *launch, bool is_cut);

/* NULL after the last. */
const struct step_summary *steady_iterator_next(struct steady_iterator *iterator);

/* Those after the warm-up, and no more than `launch->steps` if that is set, in the process that has made the fewest.
 * Processes with no steps at all, or none that train in a run that does, are passed over. The last step of a trace that
 * `is_cut` may be partial, and is too. */
struct steady_steps steady_steps_of(const struct summary *summary, const struct launch_options *launch, bool is_cut);
