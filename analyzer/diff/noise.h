/* Says how much of a difference between two runs is chance. Within a run, steps vary and neighbours vary together, so
 * a run is cut into a few batches of consecutive steps, whose scatter gives the variance. Between runs, all the steps
 * shift with clocks, heat and placement. No single run shows that, so it is assumed until reruns measure it.
 * docs/diff.md gives the method in full. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The standard deviation of the step time between like runs, as a share of it. */
#define DEFAULT_RUN_NOISE 0.015

enum statistic { STATISTIC_MEAN, STATISTIC_MEDIAN, STATISTIC_COUNT };

/* One run's step time, and how sure it is. */
struct estimate {
    double ns;
    double variance; /* of that figure, relative to its square; NAN from a single step */
    double freedom;  /* the degrees of freedom behind the variance */
};

/* The change from A to B. The shares are of A, and `low` to `high` is the 95% interval, or NAN where nothing shows the
 * noise. */
struct change {
    int64_t a_ns, b_ns;
    double share, low, high;
};

/* Takes at least one duration, in the order in which they ran. */
struct estimate estimate_of(const int64_t *durations_ns, size_t count, enum statistic statistic);

/* Takes at least one run of each. */
struct change change_between(const struct estimate *a, size_t a_runs, const struct estimate *b, size_t b_runs,
                             double run_noise);
