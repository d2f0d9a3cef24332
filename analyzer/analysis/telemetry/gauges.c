#include "analysis/telemetry/gauges.h"

#include "base/numbers.h"

/* Short of a second, since a period of one is never exact. */
static const int64_t POINT_NS = 940000000;

static void merge_neighbours(struct gauges *gauges) {
    struct series_point *points = gauges->series.items;
    for (size_t i = 0; i < SERIES_POINTS / 2; i++) {
        const struct series_point *second = &points[2 * i + 1];
        points[i] = second[-1];
        points[i].end_ns = second->end_ns;
        for (size_t reading = 0; reading < READING_COUNT; reading++) {
            points[i].means[reading].sum += second->means[reading].sum;
            points[i].means[reading].weight += second->means[reading].weight;
        }
    }
    gauges->series.count = SERIES_POINTS / 2;
    gauges->merges++;
}

static struct series_point *point_for(struct gauges *gauges, const struct sample *sample) {
    if (gauges->series.count) {
        struct series_point *last = array_last(&gauges->series);
        if ((sample->start_ns - last->start_ns) >> MIN(gauges->merges, 62) < POINT_NS)
            return last;
    }
    if (gauges->series.count == SERIES_POINTS)
        merge_neighbours(gauges);
    array_push(&gauges->series, (struct series_point){.start_ns = sample->start_ns});
    return array_last(&gauges->series);
}

void gauges_add(struct gauges *gauges, const struct sample *sample) {
    struct series_point *point = point_for(gauges, sample);
    point->end_ns = sample->end_ns;
    gauges->samples++;
    accumulate(&gauges->sampled_ns, sample->counted_ns);
    for (size_t reading = 0; reading < READING_COUNT; reading++) {
        double value = sample->readings[reading];
        bool is_first = gauges->means[reading].weight == 0;
        if (is_first || value < gauges->least[reading])
            gauges->least[reading] = value;
        if (is_first || value > gauges->most[reading])
            gauges->most[reading] = value;
        mean_add(&gauges->means[reading], value, sample->counted_ns);
        mean_add(&point->means[reading], value, sample->counted_ns);
    }
}

double gauge_mean(const struct gauges *gauges, int reading) {
    return mean_of(gauges->means[reading]);
}

double gauge_min(const struct gauges *gauges, int reading) {
    return gauges->samples ? gauges->least[reading] : NAN;
}

double gauge_max(const struct gauges *gauges, int reading) {
    return gauges->samples ? gauges->most[reading] : NAN;
}

void gauges_free(struct gauges *gauges) {
    array_free(&gauges->series);
}
