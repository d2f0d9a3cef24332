#include "sampler.h"

#include "../record/facts.h"
#include "../record/intern.h"
#include "../record/settings.h"
#include "descendants.h"
#include "pace.h"
#include "rows.h"

#include <sys/prctl.h>

static struct {
    int64_t started_ns, flushed_ns;
    int64_t waiting_since_ns; /* since when a launcher has waited for what may be another process, or 0 */
    uint64_t rows;
    struct pace pace;
    struct launchers launchers;
    struct sampled_process own;
    struct descendants descendants;
} sampler;

void sampler_open(void) {
    python_build_find();
}

void sampler_prepare(void) {
    targets_prepare();
    python_build_prepare();
    /* Linux would otherwise add 50 microseconds to each period. */
    if (settings.sampling_hz)
        prctl(PR_SET_TIMERSLACK, MICROSECOND);
}

static uint64_t rows_so_far(void) {
    return rows_begun() + frames_added_for_samples();
}

void sampler_begin(void) {
    memset(&sampler, 0, sizeof sampler);
    sampler.started_ns = clock_now();
    sampler.rows = rows_so_far();
    sampler.pace.fixed_period_ns = settings.sampling_hz ? max_ns(SECOND / settings.sampling_hz, 1) : 0;
    sampler.own.target = target_open_self();
    if (!interpreter_open(&sampler.own.interpreter, &sampler.own.target) && python_build.minor)
        SAMPLER_NOTE("stacks", "samples have no Python stacks: the process may not open its own memory in /proc, and "
                               "a seccomp filter may forbid process_vm_readv");
}

static bool may_wait_for_descendant(const struct sampled_thread *thread) {
    switch (thread && thread->is_read ? thread->open_row.state : TRACE_THREAD_RUNNING) {
    case TRACE_THREAD_WAITS_FOR_LOCK:
    case TRACE_THREAD_WAITS_FOR_PIPE:
    case TRACE_THREAD_WAITS_FOR_SOCKET:
    case TRACE_THREAD_WAITS_FOR_CHILD:
    case TRACE_THREAD_BLOCKED:
        return true;
    default:
        return false;
    }
}

/* Returns the start of the latest silence in which a launcher now waits for something, or 0. */
static int64_t find_waiting_launcher(void) {
    int64_t since_ns = 0;
    for (size_t i = 0; i < sampler.launchers.count; i++) {
        const struct launcher *launcher = &sampler.launchers.items[i];
        if (may_wait_for_descendant(threads_find(&sampler.own, launcher->thread)))
            since_ns = max_ns(since_ns, launcher->silent_since_ns);
    }
    return since_ns;
}

static void look(int64_t now_ns, bool is_urgent) {
    int64_t previous_ns = sampler.own.looked_ns;
    look_at_process(&sampler.own,
                    &(struct look){sampler.launchers.silent_since_ns, now_ns, is_urgent, &sampler.launchers});
    int64_t since_ns = find_waiting_launcher();
    sampler.waiting_since_ns = since_ns ? max_ns(since_ns, sampler.waiting_since_ns ?: previous_ns) : 0;
    if (since_ns)
        descendants_look(&sampler.descendants, &sampler.own,
                         &(struct look){sampler.waiting_since_ns, now_ns, is_urgent, NULL});
}

static void flush_before(int64_t before_ns) {
    threads_flush(&sampler.own, before_ns);
    descendants_flush(&sampler.descendants, before_ns);
}

int64_t sampler_wake(enum gpu_gaps gaps, int64_t spent_ns) {
    int64_t now_ns = clock_now();
    launchers_read(&sampler.launchers, sampler.started_ns, now_ns);
    uint64_t rows = rows_so_far();
    struct pace_input input = {now_ns,
                               sampler.launchers.silent_since_ns,
                               sampler.launchers.is_any_active,
                               gaps,
                               spent_ns,
                               rows - sampler.rows};
    sampler.rows = rows;
    struct pace_decision decision = pace_decide(&sampler.pace, input);
    if (decision.should_look)
        look(now_ns, decision.is_urgent);
    /* A row would otherwise stay open until the next silence, and be lost if the job were killed. */
    if (now_ns - sampler.flushed_ns > SECOND) {
        flush_before(sampler.flushed_ns);
        sampler.flushed_ns = now_ns;
    }
    return decision.period_ns;
}

void sampler_flush(void) {
    flush_before(INT64_MAX);
}

void sampler_end(void) {
    descendants_close(&sampler.descendants);
    sampled_process_close(&sampler.own);
}
