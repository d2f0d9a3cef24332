/* Statistics of one source's samples: each reading's mean, range and time series. Memory is bounded. Zeroed statistics
 * are empty. */
#pragma once

#include "base/array.h"
#include "base/mean.h"
#include "model/sample.h"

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
void sample_stats_add(struct sample_stats *stats, const struct telemetry_sample *sample);

/* Each is NAN if the reading was never known. */
double reading_mean(const struct sample_stats *stats, int reading);
double reading_min(const struct sample_stats *stats, int reading);
double reading_max(const struct sample_stats *stats, int reading);
