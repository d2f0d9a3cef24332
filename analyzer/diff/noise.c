#include "diff/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/median.h"
#include "base/numbers.h"

enum {
    MAX_BATCHES = 10,
    ASSUMED_FREEDOM = 1, /* the assumed noise between runs counts as this many reruns */
};

/* Ten batches measure their correlation poorly, and a larger one that arose by chance would hide any change. */
static const double MAX_CORRELATION = 0.8;

static double square(double value) {
    return value * value;
}

static double statistic_of(const int64_t *values, size_t count, enum statistic statistic) {
    if (statistic == STATISTIC_MEAN) {
        double total = 0;
        for (size_t i = 0; i < count; i++)
            total += (double)values[i];
        return total / (double)count;
    }
    int64_t *copy = memcpy(xcalloc(count, sizeof *values), values, count * sizeof *values);
    int64_t median = lower_median(copy, count);
    free(copy);
    return (double)median;
}

struct estimate estimate_of(const int64_t *durations_ns, size_t count, enum statistic statistic) {
    struct estimate estimate = {MAX(statistic_of(durations_ns, count, statistic), 1), NAN, 0};
    if (count < 2)
        return estimate;

    size_t batches = MIN(count, MAX_BATCHES);
    double squares = 0, products = 0, previous = 0;
    for (size_t i = 0; i < batches; i++) {
        size_t from = count * i / batches, to = count * (i + 1) / batches;
        double deviation = statistic_of(durations_ns + from, to - from, statistic) / estimate.ns - 1;
        squares += square(deviation);
        products += deviation * previous;
        previous = deviation;
    }
    /* A slow drift outlasts a batch. A short series understates its correlation by about (1 + 3r) / n. */
    double correlation = squares > 0 ? products / squares : 0;
    correlation = MAX(0, MIN(correlation + (1 + 3 * correlation) / (double)batches, MAX_CORRELATION));
    estimate.freedom = (double)batches - 1;
    estimate.variance = squares / estimate.freedom / (double)batches * (1 + correlation) / (1 - correlation);
    return estimate;
}

/* Returns the 97.5th percentile of Student's t. The series is within 1% from 4 degrees of freedom. */
static double student_t(double freedom) {
    static const double few[] = {12.71, 12.71, 4.303, 3.182};
    return freedom < 4 ? few[(int)freedom] : 1.96 + 2.37 / freedom + 3.5 / square(freedom);
}

/* The runs of one side, pooled. Times are logarithms, so that a relative change is a difference. */
struct pooled_runs {
    double runs, log_ns; /* their number and their mean */
    double squares;      /* the sum of their squared distances from that mean */
    double variance;     /* the mean of the variances within each run */
    double freedom;      /* the degrees of freedom behind that */
};

static struct pooled_runs pool_runs(const struct estimate *runs, size_t count) {
    struct pooled_runs pooled = {.runs = (double)count};
    for (const struct estimate *run = runs; run < runs + count; run++) {
        pooled.log_ns += log(run->ns) / pooled.runs;
        pooled.variance += run->variance / pooled.runs;
        pooled.freedom += run->freedom;
    }
    for (const struct estimate *run = runs; run < runs + count; run++)
        pooled.squares += square(log(run->ns) - pooled.log_ns);
    return pooled;
}

/* Returns half the width of the interval. */
static double margin(struct pooled_runs a, struct pooled_runs b, double run_noise) {
    double rerun_freedom = a.runs + b.runs - 2, weight = 1 / a.runs + 1 / b.runs;
    double a_part = a.variance / a.runs, b_part = b.variance / b.runs, within = a_part + b_part;
    if (isnan(within))
        return rerun_freedom ? student_t(rerun_freedom) * sqrt(weight * (a.squares + b.squares) / rerun_freedom) : NAN;

    double variance = within + weight * square(run_noise);
    if (rerun_freedom) {
        double freedom = ASSUMED_FREEDOM + rerun_freedom;
        variance = (ASSUMED_FREEDOM * variance + weight * (a.squares + b.squares)) / freedom;
        return student_t(freedom) * sqrt(MAX(variance, within));
    }
    /* Welch and Satterthwaite's degrees of freedom, in which the assumed part has no error. */
    double denominator = square(a_part) / a.freedom + square(b_part) / b.freedom;
    return student_t(denominator > 0 ? square(variance) / denominator : INFINITY) * sqrt(variance);
}

static int64_t duration_of(struct pooled_runs pooled) {
    return llround(MIN(exp(pooled.log_ns), (double)(INT64_MAX / 2)));
}

struct change change_between(const struct estimate *a, size_t a_runs, const struct estimate *b, size_t b_runs,
                             double run_noise) {
    static const double MAX_MARGIN = 20; /* this keeps the bounds finite, and a wider margin would say no more */
    struct pooled_runs before = pool_runs(a, a_runs), after = pool_runs(b, b_runs);
    double difference = after.log_ns - before.log_ns, half = margin(before, after, run_noise);
    half = half > MAX_MARGIN ? MAX_MARGIN : half;
    return (struct change){duration_of(before), duration_of(after), expm1(difference), expm1(difference - half),
                           expm1(difference + half)};
}
