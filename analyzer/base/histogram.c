#include "base/histogram.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

/* Each power of two is cut into 128 buckets, so values below 256 have one each. Negative values mirror them. */
enum { OCTAVE_BITS = 7, OCTAVE = 1 << OCTAVE_BITS };

/* The least value in a bucket represents it, so that whole microseconds stay whole. */
struct histogram_bucket {
    int64_t count, least;
};

static int bucket_of(int64_t value) {
    uint64_t size = (uint64_t)llabs(MAX(value, -INT64_MAX));
    int shift = 63 - __builtin_clzll(size | OCTAVE) - OCTAVE_BITS;
    int bucket = shift * OCTAVE + (int)(size >> shift);
    return value < 0 ? -bucket : bucket;
}

static void widen(struct histogram *histogram, int bucket) {
    int first = bucket - OCTAVE / 4, end = bucket + OCTAVE / 4;
    if (histogram->buckets) {
        first = MIN(first, histogram->first_bucket);
        end = MAX(end, histogram->first_bucket + histogram->bucket_count);
    }
    struct histogram_bucket *buckets = xcalloc((size_t)(end - first), sizeof *buckets);
    if (histogram->buckets)
        memcpy(buckets + (histogram->first_bucket - first), histogram->buckets,
               (size_t)histogram->bucket_count * sizeof *buckets);
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first_bucket = first;
    histogram->bucket_count = end - first;
}

static void add_to_bucket(struct histogram *histogram, int64_t least, int64_t count) {
    int bucket = bucket_of(least);
    if (bucket < histogram->first_bucket || bucket >= histogram->first_bucket + histogram->bucket_count)
        widen(histogram, bucket);
    struct histogram_bucket *filled = &histogram->buckets[bucket - histogram->first_bucket];
    filled->least = filled->count ? MIN(filled->least, least) : least;
    filled->count += count;
}

static void add_totals(struct histogram *histogram, int64_t count, int64_t total, int64_t min, int64_t max) {
    histogram->min = histogram->count ? MIN(histogram->min, min) : min;
    histogram->max = histogram->count ? MAX(histogram->max, max) : max;
    histogram->count += count;
    accumulate(&histogram->total, total);
}

void histogram_add(struct histogram *histogram, int64_t value) {
    add_to_bucket(histogram, value, 1);
    add_totals(histogram, 1, value, value, value);
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    if (!from->count)
        return;
    for (int i = 0; i < from->bucket_count; i++)
        if (from->buckets[i].count)
            add_to_bucket(into, from->buckets[i].least, from->buckets[i].count);
    add_totals(into, from->count, from->total, from->min, from->max);
}

int64_t histogram_percentile(const struct histogram *histogram, int percent) {
    if (!histogram->count)
        return UNKNOWN;
    int64_t rank = MAX((histogram->count * percent + 99) / 100, 1);
    if (rank >= histogram->count)
        return histogram->max;
    if (!histogram->buckets)
        return rank == 1 ? histogram->min : UNKNOWN;
    const struct histogram_bucket *bucket = histogram->buckets;
    for (int64_t seen = bucket->count; seen < rank; seen += bucket->count)
        bucket++;
    return bucket->least;
}

int64_t histogram_mean(const struct histogram *histogram) {
    return histogram->count ? histogram->total / histogram->count : UNKNOWN;
}

void histogram_free(struct histogram *histogram) {
    free(histogram->buckets);
    *histogram = (struct histogram){0};
}
