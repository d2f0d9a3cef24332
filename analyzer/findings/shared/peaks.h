/* What a GPU can do at most. docs/roofline.md has the sources. */
#pragma once

#include "findings/rule.h"

/* Over the FP32 peak. */
struct peak_ratios {
    double tf32, half; /* 1 where the GPU has no such tensor cores, or is unknown */
    double fp8, fp64;  /* or 0 */
};

struct peak_ratios peak_ratios_of(const struct platform *platform);

/* NAN where unknown. */
struct peaks {
    double flops_per_second[PRECISION_COUNT], bytes_per_second;
    double clock_hz;
    const char *source; /* of the clocks: "trace", "datasheet" or NULL */
};

struct peaks peaks_of(const struct gpu_model *gpu);

/* What becomes of a kernel's time on units with this many times the peak. Few kernels gain it all. */
struct scale scale_for_peak(double ratio);
