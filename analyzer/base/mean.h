/* A weighted mean. A zeroed one has no values. */
#pragma once

#include <math.h>
#include <stdint.h>

struct mean {
    double sum, weight;
};

/* An unknown value is left out, and a mean of nothing is NAN. */
static inline void mean_add(struct mean *mean, double value, int64_t weight) {
    if (!isnan(value))
        *mean = (struct mean){mean->sum + value * (double)weight, mean->weight + (double)weight};
}

static inline double mean_of(struct mean mean) {
    return mean.weight > 0 ? mean.sum / mean.weight : NAN;
}
