/* Samples the GPUs through NVML. Any call to it may be slow or never return, so it has a thread, which is made when the
 * first sample is due. The writer never waits for that thread, and an exit waits only briefly. */
#include "../record/descriptors.h"
#include "../record/facts.h"
#include "../record/lock.h"
#include "../record/process.h"
#include "../record/settings.h"
#include "../record/worker.h"
#include "gpu_sensors.h"
#include "source.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REQUEST_SAMPLE = 2, MAX_MISSED_SAMPLES = 10 };

static const int64_t EXIT_WAIT_NS = 250 * MILLISECOND;

static struct {
    int64_t period_began_ns;
    unsigned missed_samples; /* in a row, because NVML was still busy */

    _Atomic pid_t thread_pid; /* the process that has the thread, or 0 */
    _Atomic int64_t period_ns;
    atomic_bool is_busy, has_ended;
} sampler;

static struct worker worker;

/* At exit NVML's destructors are about to run, and must not find the sampling thread inside it. */
static void end_sampling(void) {
    if (!atomic_exchange(&sampler.has_ended, true) && sampler.is_busy && sampler.thread_pid == getpid())
        worker_request(&worker, 0, EXIT_WAIT_NS);
}

static void iterate(uint32_t requests) {
    static bool is_open;
    if (!(requests & REQUEST_SAMPLE))
        return;
    block_forks();
    /* This exit handler is added after any that NVML has just added, so it runs before them. */
    if (!sampler.has_ended && !is_open && !(is_open = gpu_sensors_open() && atexit(end_sampling) == 0))
        sampler.has_ended = true;
    if (!sampler.has_ended)
        gpu_sensors_sample(sampler.period_ns);
    unblock_forks();
    sampler.is_busy = false;
}

static struct worker worker = {.name = "zernel-nvml", .period_ns = 3600 * SECOND, .iterate = iterate};

/* The thread needs the job's descriptor table, as NVML's descriptors serve the whole process. */
static void start_worker(void *error) {
    *(int *)error = worker_start(&worker);
}

static void start(void) {
    sampler.period_began_ns = clock_now();
}

static void tick(void) {
    int64_t period_ns = source_advance_period(&sampler.period_began_ns, settings.telemetry_ns);
    if (!period_ns || sampler.has_ended)
        return;
    int error = 0;
    if (!sampler.thread_pid)
        with_job_descriptors(start_worker, &error);
    if (error) {
        fact_set("note.nvml", "no GPU telemetry: cannot start a thread: %s", strerror(error));
        sampler.has_ended = true;
        return;
    }
    sampler.thread_pid = process.pid;
    if (atomic_exchange(&sampler.is_busy, true)) {
        if (++sampler.missed_samples == MAX_MISSED_SAMPLES)
            fact_set("note.nvml", "GPU telemetry has gaps: NVML was stuck in a call");
        return;
    }
    sampler.missed_samples = 0;
    sampler.period_ns = period_ns;
    worker_request(&worker, REQUEST_SAMPLE, 0);
}

static void close_source(int64_t timeout_ns) {
    (void)timeout_ns;
    end_sampling();
}

/* A forked child inherits NVML's state without the thread that was using it. */
static void after_fork(void) {
    sampler.has_ended = sampler.thread_pid != 0;
}

const struct source nvml_source = {.start = start, .tick = tick, .close = close_source, .fork = after_fork};
