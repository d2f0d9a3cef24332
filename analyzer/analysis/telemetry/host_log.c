#include "analysis/telemetry/host_log.h"

#include "base/numbers.h"

static const double STARVED_SHARE = 0.1;

void host_log_launcher(struct host_log *log, uint32_t thread) {
    log->last_launcher = thread;
    *idmap_slot(&log->launchers, thread) = true;
}

void host_log_thread(struct host_log *log, const struct telemetry_sample *sample) {
    if (!idmap_get(&log->launchers, sample->source))
        return;
    if (log->threads_end_ns != sample->end_ns)
        log->running = log->waiting = 0;
    log->threads_end_ns = sample->end_ns;
    log->running += sample->readings[THREAD_RUNNING];
    log->waiting += sample->readings[THREAD_WAITING];
}

static void add_cpu_waits(struct host_telemetry *totals, const double *readings, int64_t span_ns, int64_t late_ns) {
    /* A thread's wait for a CPU includes the time that its cgroup is throttled. Some Linux kernels do not report it. */
    double throttled = isnan(readings[HOST_THROTTLED]) ? 0 : readings[HOST_THROTTLED];
    double waiting = isnan(readings[HOST_WAITING]) ? throttled : readings[HOST_WAITING];
    int64_t starved_ns = (int64_t)(waiting * (double)late_ns);
    accumulate(&totals->span_ns, span_ns);
    accumulate(&totals->late_ns, late_ns);
    accumulate(&totals->starved_ns, starved_ns);
    accumulate(&totals->most_starved_ns, MIN(late_ns, (int64_t)(waiting * (double)span_ns)));
    accumulate(&totals->throttled_ns, (int64_t)(MIN(throttled, waiting) * (double)late_ns));
    if ((double)starved_ns >= STARVED_SHARE * (double)span_ns)
        accumulate(&totals->starved_span_ns, span_ns);
}

void host_log_sample(struct host_log *log, struct telemetry_sample sample, int64_t span_ns, int64_t late_ns) {
    /* The waits of alternating threads, like forward and backward, add up. Parallel threads' waits average out. */
    if (log->threads_end_ns == sample.end_ns)
        sample.readings[HOST_WAITING] = log->waiting / MAX(log->running + log->waiting, 1);
    sample_stats_add(&log->totals.stats, &sample);
    log->allowed_cpus = sample.allowed_cpus ?: log->allowed_cpus;

    /* A gap may have begun long before this sample's period, and the sample explains only the part within it. */
    int64_t earlier_ns = MIN(MAX(span_ns - (sample.end_ns - sample.start_ns), 0), late_ns);
    accumulate(&log->totals.span_ns, earlier_ns);
    add_cpu_waits(&log->totals, sample.readings, span_ns - earlier_ns, late_ns - earlier_ns);
    idmap_free(&log->launchers);
    log->last_launcher = 0;
}
