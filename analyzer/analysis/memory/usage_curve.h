/* How high a level stood over time, in a fixed size however long that is: when the bins run out, they double in width.
 * A zeroed curve is empty, and starts at its first point. */
#pragma once

#include <stdint.h>

enum { USAGE_BINS = 256 };

struct usage_curve {
    int64_t start_ns, level;
    int shift; /* a bin is 1 << shift nanoseconds wide */
    int count;
    int64_t peaks[USAGE_BINS];
};

/* The level is this from now on. Times must not go back. */
void usage_curve_set(struct usage_curve *curve, int64_t time_ns, int64_t level);
