#include "findings/shared/workers.h"

#include <math.h>

#include "base/number_list.h"

int64_t workers_needed(int64_t load_ns, int64_t step_ns, int64_t wait_ns) {
    int64_t rest_ns = MAX(step_ns - wait_ns, step_ns / MAX_WORKERS) ?: 1;
    return 2 * MIN(MAX(load_ns / rest_ns + 1, 2), MAX_WORKERS / 2);
}

double usable_cpus(const char *allowed_cpus, double quota_cpus) {
    enum { MAX_CPUS = 8192 };
    bool has_list = allowed_cpus && number_list_is_valid(allowed_cpus);
    int count = 0;
    for (int cpu = 0; has_list && cpu < MAX_CPUS; cpu++)
        count += number_list_holds(allowed_cpus, cpu);
    return fmin(count ? (double)count : NAN, quota_cpus > 0 ? quota_cpus : NAN);
}

const struct host_telemetry *host_of(const struct summary *summary, const struct process_summary *process) {
    return array_find(host, &summary->telemetry.hosts, host->process == process);
}
