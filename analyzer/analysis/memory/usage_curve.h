/* The peaks of a level over time, in a fixed number of bins, which double in width when they run out. A zeroed curve is
 * empty, and starts at its first point. */
#pragma once

#include <stdint.h>

enum { USAGE_BINS = 256 };

struct usage_curve {
    int64_t start_ns, level;
    int shift; /* a bin is 1 << shift nanoseconds wide */
    int count;
    int64_t peaks[USAGE_BINS];
};

/* Sets the level from this time on. Times must not decrease. */
void usage_curve_set(struct usage_curve *curve, int64_t time_ns, int64_t level);
