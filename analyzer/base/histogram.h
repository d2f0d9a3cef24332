/* The distribution of a stream of signed values, in a few kB however many there are. Count, total, minimum and
 * maximum are exact; a percentile is one of the values, and within 0.8% of the true one.
 * The order of adding and merging changes nothing.
 * A zeroed histogram is empty. */
#pragma once

#include <stdint.h>

struct histogram {
    int64_t count, total, min, max;
    struct histogram_bucket *buckets; /* only the range that has been used */
    int first_bucket, bucket_count;
};

void histogram_add(struct histogram *histogram, int64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* Returns the nearest-rank percentile, so 50 gives the lower median. This and the mean are UNKNOWN when there are no
 * values. A histogram from a digest has no buckets, so it can give only its minimum and maximum. */
int64_t histogram_percentile(const struct histogram *histogram, int percent);
int64_t histogram_mean(const struct histogram *histogram);

void histogram_free(struct histogram *histogram);
