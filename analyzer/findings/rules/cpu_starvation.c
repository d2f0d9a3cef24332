/* The GPU is idle while the threads that launch its work are ready to run and have no CPU. */
#include "findings/rule.h"
#include "findings/shared/workers.h"

/* Every machine is busy now and then, so the loss must be large and must last. */
static const double MIN_LOST_SHARE = 0.1;
static const int64_t MIN_STARVED_SPAN_NS = INT64_C(3000000000);

static void explain_quota(const struct rule_context *context, const struct sample_stats *stats, struct proposal *out) {
    out->title = "The CPU quota holds the job back";
    out->evidence =
        rule_printf(context, "%s Its cgroup may use %.3g CPUs, and ran out in %s of its periods.", out->evidence,
                    reading_max(stats, HOST_QUOTA_CPUS), units_share(reading_mean(stats, HOST_THROTTLED_PERIODS)).text);
    out->cuda.advice = "Raise the CPU limit (docker run --cpus, or resources.limits.cpu), or run fewer threads. Thread "
                       "pools size themselves by the machine's cores, not by the quota.";
    out->pytorch.advice = "Raise the CPU limit (docker run --cpus, or resources.limits.cpu), or lower OMP_NUM_THREADS "
                          "and the DataLoader's num_workers to fit it.";
}

static void explain_contention(const struct rule_context *context, const struct host_telemetry *host,
                               struct proposal *out) {
    out->title = "The launching thread waits for a CPU";
    if (host->allowed_cpus)
        out->evidence =
            rule_printf(context, "%s The process's CPU affinity is %.60s.", out->evidence, host->allowed_cpus);
    out->cuda.advice = "Give the job more CPUs (taskset, or srun --cpus-per-task), or run fewer threads and processes "
                       "on the ones that it has.";
    out->pytorch.advice = "Give the job more CPUs (taskset, or srun --cpus-per-task), or lower OMP_NUM_THREADS and the "
                          "DataLoader's num_workers: all ranks on a node share its cores.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct host_telemetry *host = host_of(context->summary, context->process);
    if (!host || host->starved_span_ns < MIN_STARVED_SPAN_NS ||
        (double)host->starved_ns < MIN_LOST_SHARE * (double)host->span_ns)
        return;

    double starved_ns = (double)host->starved_ns, late_ns = (double)host->late_ns, span_ns = (double)host->span_ns;
    double likely = 1 - starved_ns / late_ns, best = 1 - (double)host->most_starved_ns / late_ns;
    edit_scale(&out->edits, EDIT_SCALE_HOST, 0, SCALE(MIN(best, likely), likely, (1 + likely) / 2));
    out->involved_ns = (int64_t)((double)context->step.ns * starved_ns / span_ns);
    out->evidence =
        rule_printf(context,
                    "The GPU waited for the host for %s of the sampled time, and for about %s of that wait the "
                    "launching thread had no CPU to run on.",
                    units_share(late_ns / span_ns).text, units_share(1 - likely).text);
    out->expect = "Host telemetry shows almost no waiting for a CPU.";
    if (host->throttled_ns > host->starved_ns / 2)
        explain_quota(context, &host->stats, out);
    else
        explain_contention(context, host, out);
}

const struct rule rule_cpu_starvation = {.id = "cpu-starvation", .check = check, .explains = HOST_CATEGORIES};
