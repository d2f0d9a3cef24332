#include "analysis/memory/usage_curve.h"

#include "base/numbers.h"

static void widen(struct usage_curve *curve) {
    for (int bin = 0; bin < curve->count; bin++)
        curve->peaks[bin / 2] = bin % 2 ? MAX(curve->peaks[bin / 2], curve->peaks[bin]) : curve->peaks[bin];
    curve->count = (curve->count + 1) / 2;
    curve->shift++;
}

void usage_curve_set(struct usage_curve *curve, int64_t time_ns, int64_t level) {
    if (!curve->count)
        curve->start_ns = time_ns;
    int64_t elapsed_ns = MAX(time_ns - curve->start_ns, 0);
    while (elapsed_ns >> curve->shift >= USAGE_BINS)
        widen(curve);
    while (curve->count <= elapsed_ns >> curve->shift)
        curve->peaks[curve->count++] = curve->level;
    curve->peaks[curve->count - 1] = MAX(curve->peaks[curve->count - 1], level);
    curve->level = level;
}
