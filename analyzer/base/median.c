#include "base/median.h"

#include <htslib/ksort.h>

#include "base/numbers.h"

/* The functions are inline, or an unoptimized build would keep the unused shuffle, which needs libhts itself. */
KSORT_INIT2(number, static inline klib_unused, int64_t, ks_lt_generic) // NOLINT: the library's code

int64_t lower_median(int64_t *values, size_t count) {
    return count ? ks_ksmall(number, count, values, (count - 1) / 2) : UNKNOWN;
}

int64_t upper_median(int64_t *values, size_t count) {
    return count ? ks_ksmall(number, count, values, count / 2) : UNKNOWN;
}

int64_t median_distance(int64_t *values, size_t count, int64_t centre) {
    for (size_t i = 0; i < count; i++)
        values[i] = llabs(values[i] - centre);
    return lower_median(values, count);
}
