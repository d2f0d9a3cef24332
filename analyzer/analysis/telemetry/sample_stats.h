/* Statistics of one source's samples: each reading's mean, range and time series. Memory is bounded. Zeroed statistics
 * are empty. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "base/array.h"
#include "model/sample.h"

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

/* A point is about a second of samples. When there would be more than this, neighbours merge. */
enum { SERIES_POINTS = 600 };

struct series_point {
    int64_t start_ns, end_ns;
    struct mean means[READING_COUNT];
};

struct sample_stats {
    int64_t samples, sampled_ns;
    struct mean means[READING_COUNT];
    double min[READING_COUNT], max[READING_COUNT];
    ARRAY(struct series_point) series; /* in order; there may be time between points */
    int merges;
};

/* Samples must come in order. */
void sample_stats_add(struct sample_stats *stats, const struct sample *sample);

/* Each is NAN if the reading was never known. */
double reading_mean(const struct sample_stats *stats, int reading);
double reading_min(const struct sample_stats *stats, int reading);
double reading_max(const struct sample_stats *stats, int reading);

void sample_stats_free(struct sample_stats *stats);
