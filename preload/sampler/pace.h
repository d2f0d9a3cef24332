/* Decides when the sampler wakes, and whether it then looks at the threads. It reads no clock and does no I/O.
 *
 * While the GPU is busy the sampler wakes 50 times a second. It looks a thousand times a second in a silence that is
 * longer than this job's usual ones. It does so from the start of every silence while the GPU has recurring gaps, and
 * for a second after the start or a long gap. Looks get rarer as a silence goes on. Two budgets, of the sampler's
 * measured CPU time, stretch all of these periods. */
#ifndef ZERNEL_SAMPLER_PACE_H
#define ZERNEL_SAMPLER_PACE_H

#include "../record/common.h"
#include "../record/gpu_gaps.h"

/* It starts as all zeros but for `fixed_period_ns`. */
struct pace {
    int64_t fixed_period_ns; /* if it is not 0, there is no budget */
    int64_t woke_ns, looked_ns;
    int64_t silent_since_ns, usual_silence_ns, alert_until_ns;
    int64_t debt_ns, calm_debt_ns;
    bool was_urgent;
    uint64_t random;
};

struct pace_input {
    int64_t now_ns;
    int64_t silent_since_ns; /* or 0 */
    bool is_any_active;
    enum gpu_gaps gaps;
    int64_t spent_ns;    /* CPU time since the last decision */
    uint64_t rows_added; /* to the trace since then */
};

struct pace_decision {
    bool should_look;
    bool is_urgent; /* the GPU may be waiting */
    int64_t period_ns;
};

struct pace_decision pace_decide(struct pace *pace, struct pace_input input);

#endif
