#include "analysis/telemetry/sample_stats.h"

#include <stdbool.h>

#include "base/numbers.h"

/* A point is a little under a second long, since a sampling period of one second is never exact. */
static const int64_t POINT_NS = 940000000;

static void merge_neighbours(struct sample_stats *stats) {
    struct series_point *points = stats->series.items;
    for (size_t i = 0; i < SERIES_POINTS / 2; i++) {
        const struct series_point *second = &points[2 * i + 1];
        points[i] = second[-1];
        points[i].end_ns = second->end_ns;
        for (size_t reading = 0; reading < READING_COUNT; reading++) {
            points[i].means[reading].sum += second->means[reading].sum;
            points[i].means[reading].weight += second->means[reading].weight;
        }
    }
    stats->series.count = SERIES_POINTS / 2;
    stats->merges++;
}

static struct series_point *point_for(struct sample_stats *stats, const struct telemetry_sample *sample) {
    if (stats->series.count) {
        struct series_point *last = array_last(&stats->series);
        if ((sample->start_ns - last->start_ns) >> MIN(stats->merges, 62) < POINT_NS)
            return last;
    }
    if (stats->series.count == SERIES_POINTS)
        merge_neighbours(stats);
    array_push(&stats->series, (struct series_point){.start_ns = sample->start_ns});
    return array_last(&stats->series);
}

void sample_stats_add(struct sample_stats *stats, const struct telemetry_sample *sample) {
    struct series_point *point = point_for(stats, sample);
    point->end_ns = sample->end_ns;
    stats->samples++;
    accumulate(&stats->sampled_ns, sample->counted_ns);
    for (size_t reading = 0; reading < READING_COUNT; reading++) {
        double value = sample->readings[reading];
        bool is_first = stats->means[reading].weight == 0;
        if (is_first || value < stats->min[reading])
            stats->min[reading] = value;
        if (is_first || value > stats->max[reading])
            stats->max[reading] = value;
        mean_add(&stats->means[reading], value, sample->counted_ns);
        mean_add(&point->means[reading], value, sample->counted_ns);
    }
}

double reading_mean(const struct sample_stats *stats, int reading) {
    return mean_of(stats->means[reading]);
}

double reading_min(const struct sample_stats *stats, int reading) {
    return stats->samples ? stats->min[reading] : NAN;
}

double reading_max(const struct sample_stats *stats, int reading) {
    return stats->samples ? stats->max[reading] : NAN;
}
