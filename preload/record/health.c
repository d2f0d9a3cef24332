#include "health.h"

struct health health;

void health_reset(void) {
    health.dropped_rows = 0;
    health.dropped_by_cupti = 0;
    health.skipped_stacks = 0;
    health.lost_names = 0;
    health.threads_cpu_ns = 0;
    health.unwinding_ns = 0;
    health.hooks_ns = 0;
    health.samples = 0;
    health.torn_samples = 0;
    health.sampler_cpu_ns = 0;
}
