/* Samples what Linux says of the process: its CPU time, its threads' waits for a CPU, its quota and its affinity. It
 * all runs on the writer thread. */
#include "../record/intern.h"
#include "../record/proc_file.h"
#include "../record/process.h"
#include "../record/queue.h"
#include "../record/settings.h"
#include "cgroup.h"
#include "source.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

enum { MAX_THREADS = 64, MAX_CPUS = 8192 };

/* The counters' totals at one time. */
static struct counters {
    int64_t time_ns;
    trace_reading cpu_ns, involuntary_switches;
    struct cgroup_reading cgroup;
    size_t thread_count;
    struct thread_counters {
        uint64_t id;
        trace_reading running_ns, waiting_ns;
    } threads[MAX_THREADS];
} last;

static int64_t period_began_ns;
static struct buffer text;

static trace_string_id allowed_cpus(void) {
    cpu_set_t set[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(process.pid, sizeof set, set) != 0)
        return 0;
    text.size = 0;
    for (int first = 0, left = CPU_COUNT_S(sizeof set, set); left; first++) {
        if (!CPU_ISSET_S(first, sizeof set, set))
            continue;
        int end = first + 1;
        while (CPU_ISSET_S(end, sizeof set, set))
            end++;
        char run[32];
        int length = end - first == 1 ? sprintf(run, ",%d", first) : sprintf(run, ",%d-%d", first, end - 1);
        if (!buffer_append(&text, run, length))
            return 0;
        left -= end - first;
        first = end;
    }
    return text.size ? string_intern_bytes(text.bytes + 1, text.size - 1) : 0;
}

static void read_thread(struct counters *counters, uint64_t id) {
    const char *stat = proc_file_read(&text, "/proc/self/task/%d/schedstat", (int)id);
    counters->threads[counters->thread_count++] =
        (struct thread_counters){id, reading_at(stat, 0), reading_at(stat, 1)};
}

/* Each thread that has called CUDA has a queue. The newest queues come first, so the main thread is read separately, in
 * case there are more than MAX_THREADS. */
static void read_counters(struct counters *counters) {
    struct rusage usage;
    counters->time_ns = clock_now();
    counters->cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID) + 1;
    counters->involuntary_switches = getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_nivcsw + 1 : 0;
    counters->cgroup = cgroup_read();
    counters->thread_count = 0;
    read_thread(counters, process.pid);
    for (const struct queue *queue = queues_first(); queue && counters->thread_count < MAX_THREADS; queue = queue->next)
        if (!queue->is_of_worker && queue->thread.thread != (uint64_t)process.pid)
            read_thread(counters, queue->thread.thread);
}

static void start(void) {
    if (!settings.telemetry_ns)
        return;
    period_began_ns = clock_now();
    cgroup_locate();
    read_counters(&last);
}

static void sample_thread(const struct thread_counters *thread, int64_t now_ns) {
    for (const struct thread_counters *before = last.threads; before < last.threads + last.thread_count; before++) {
        trace_reading running_ns = reading_delta(before->running_ns, thread->running_ns),
                      waiting_ns = reading_delta(before->waiting_ns, thread->waiting_ns);
        if (before->id != thread->id || running_ns <= 1 || !waiting_ns)
            continue;
        struct trace_thread_sample sample = {now_ns, now_ns - last.time_ns, thread->id, running_ns - 1, waiting_ns - 1};
        QUEUE_PUSH(queue_self(), TRACE_THREAD_SAMPLES, &sample);
        return;
    }
}

/* Queues the growth of each counter since the last sample. */
static void tick(void) {
    if (!source_advance_period(&period_began_ns, settings.telemetry_ns))
        return;
    struct counters now;
    read_counters(&now);
    for (size_t i = 0; i < now.thread_count; i++)
        sample_thread(&now.threads[i], now.time_ns);

    if (now.cgroup.level != last.cgroup.level)
        last.cgroup = (struct cgroup_reading){0};
    struct trace_host_sample sample = {
        .time_ns = now.time_ns,
        .period_ns = now.time_ns - last.time_ns,
        .allowed_cpus = allowed_cpus(),
        .cpu_ns = reading_delta(last.cpu_ns, now.cpu_ns),
        .involuntary_switches = reading_delta(last.involuntary_switches, now.involuntary_switches),
        .quota_millicpus = now.cgroup.quota_millicpus,
        .quota_periods = reading_delta(last.cgroup.periods, now.cgroup.periods),
        .throttled_periods = reading_delta(last.cgroup.throttled_periods, now.cgroup.throttled_periods),
        .throttled_ns = reading_delta(last.cgroup.throttled_ns, now.cgroup.throttled_ns),
    };
    QUEUE_PUSH(queue_self(), TRACE_HOST_SAMPLES, &sample);
    last = now;
}

const struct source host_source = {.start = start, .tick = tick};
