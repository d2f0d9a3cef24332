#include "import/nsys/observations.h"

#include "base/median.h"
#include "base/time_sort.h"
#include "import/loaded/sample_builder.h"

/* The longest periods that Nsight's options allow. */
static const int64_t MAX_PERIOD_NS[] = {
    [SOURCE_PYTHON_SAMPLE] = 1000000000,
    [SOURCE_CPU_BACKTRACE] = INT64_C(32) * 16000000,
    [SOURCE_CPU_SAMPLE] = 16000000,
};

struct sweep {
    struct sample_builder builder;
    observation_list gil_holds; /* of all threads, by start */
    uint32_t thread;
    int64_t time_ns;
    struct observation latest[SOURCE_COUNT];
};

static int by_thread(const void *left, const void *right) {
    const struct observation *a = left, *b = right;
    return COMPARE(a->thread, b->thread)
               ?: COMPARE(a->start_ns, b->start_ns)
                  ?: COMPARE(a->source, b->source) ?: COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->stack, b->stack);
}

/* An export gives the CPU's period in cycles, if at all, so each period is taken from the samples' own spacing. */
static int64_t period_of(const observation_list *sorted, enum source source) {
    ARRAY(int64_t) spacings_ns = {0};
    const struct observation *previous = NULL;
    array_each(seen, sorted) {
        if (seen->source != source)
            continue;
        if (previous && previous->thread == seen->thread)
            array_push(&spacings_ns, seen->start_ns - previous->start_ns);
        previous = seen;
    }
    int64_t period_ns = spacings_ns.count ? lower_median(spacings_ns.items, spacings_ns.count) : 0;
    array_free(&spacings_ns);
    return MIN(period_ns, MAX_PERIOD_NS[source]);
}

/* A periodic sample stands for a period around it. One that was taken among calls says nothing of the silence next to
 * them, so it stops there. */
static void widen_periodic(struct sweep *sweep, observation_list *sorted, enum source source) {
    int64_t period_ns = period_of(sorted, source);
    array_each(seen, sorted) {
        if (seen->source != source)
            continue;
        struct interval stretch = sample_builder_stretch_at(&sweep->builder, seen->thread, seen->start_ns);
        seen->start_ns = MAX(seen->start_ns - period_ns / 2, stretch.start_ns);
        seen->end_ns = MIN(seen->end_ns + period_ns / 2, stretch.end_ns);
    }
}

static const struct observation *current(const struct sweep *sweep, enum source source) {
    return sweep->latest[source].end_ns > sweep->time_ns ? &sweep->latest[source] : NULL;
}

/* An export from Linux does not say whether a thread blocked or was preempted. */
static enum thread_state current_state(const struct sweep *sweep) {
    const struct observation *call = current(sweep, SOURCE_OS_CALL);
    bool is_off_cpu = current(sweep, SOURCE_OFF_CPU);
    if (current(sweep, SOURCE_GIL_WAIT))
        return STATE_WAITS_FOR_GIL;
    if (current(sweep, SOURCE_ON_CPU))
        return STATE_RUNNING;
    if (call)
        return call->state ?: is_off_cpu ? STATE_BLOCKED : STATE_UNKNOWN;
    return current(sweep, SOURCE_CPU_SAMPLE) && !is_off_cpu ? STATE_RUNNING : STATE_UNKNOWN;
}

static struct origin current_origin(const struct sweep *sweep, enum thread_state state) {
    const struct observation *python = current(sweep, SOURCE_PYTHON_SAMPLE), *native = current(sweep, SOURCE_OS_CALL);
    if (python && python->stack)
        return (struct origin){.python = python->stack};
    if (!native && state == STATE_RUNNING)
        native = current(sweep, SOURCE_CPU_BACKTRACE) ?: current(sweep, SOURCE_CPU_SAMPLE);
    return (struct origin){.native = native ? native->stack : 0};
}

/* Returns the other thread that last took the GIL before the middle of the wait, if it held it during the wait. */
static uint32_t gil_holder(const struct sweep *sweep) {
    const struct observation *wait = current(sweep, SOURCE_GIL_WAIT);
    size_t begun = array_count_until(&sweep->gil_holds, start_ns, wait->start_ns + (wait->end_ns - wait->start_ns) / 2);
    const struct observation *hold = begun ? &sweep->gil_holds.items[begun - 1] : NULL;
    return hold && hold->end_ns > wait->start_ns && hold->thread != wait->thread ? hold->thread : 0;
}

/* Time with no observation gets a sample too. Otherwise one short OS call would stand for a whole gap. */
static void sample_until(struct sweep *sweep, int64_t time_ns) {
    while (sweep->time_ns < time_ns) {
        struct stack_sample sample = {sweep->time_ns, time_ns, .thread = sweep->thread, .state = current_state(sweep)};
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if (current(sweep, source))
                sample.end_ns = MIN(sample.end_ns, sweep->latest[source].end_ns);
        sample.origin = current_origin(sweep, sample.state);
        sample.gil_holder = sample.state == STATE_WAITS_FOR_GIL ? gil_holder(sweep) : 0;
        sample_builder_add(&sweep->builder, sample);
        sweep->time_ns = sample.end_ns;
    }
}

/* Returns the first observation of the next thread. */
static const struct observation *sample_thread(struct sweep *sweep, const struct observation *seen,
                                               const struct observation *end) {
    struct interval extent = sweep->builder.extent;
    bool submits_work = sample_builder_thread_submits(&sweep->builder, seen->thread);
    int64_t last_ns = submits_work ? extent.end_ns : 0;
    sweep->thread = seen->thread;
    sweep->time_ns = MAX(submits_work ? 0 : seen->start_ns, extent.start_ns);
    memset(sweep->latest, 0, sizeof sweep->latest);
    for (; seen < end && seen->thread == sweep->thread; seen++) {
        sample_until(sweep, MIN(seen->start_ns, extent.end_ns));
        last_ns = MAX(last_ns, seen->end_ns);
        sweep->latest[seen->source] = *seen;
        if (seen->source == SOURCE_ON_CPU || seen->source == SOURCE_OFF_CPU) {
            sweep->latest[SOURCE_ON_CPU].end_ns = sweep->latest[SOURCE_OFF_CPU].end_ns = 0;
            sweep->latest[seen->source].end_ns = INT64_MAX;
        }
    }
    sample_until(sweep, MIN(last_ns, extent.end_ns));
    return seen;
}

void observations_combine(observation_list *observations, struct recording *recording) {
    if (!observations->count)
        return;
    struct sweep sweep = {0};
    sample_builder_start(&sweep.builder, recording);
    array_sort(observations, by_thread);
    for (enum source source = 0; source < COUNT_OF(MAX_PERIOD_NS); source++)
        widen_periodic(&sweep, observations, source);
    array_sort(observations, by_thread);

    array_each(seen, observations) {
        if (seen->source == SOURCE_GIL_HOLD)
            array_push(&sweep.gil_holds, *seen);
    }
    array_sort_by_time(&sweep.gil_holds, start_ns);

    for (const struct observation *seen = observations->items, *end = seen + observations->count; seen < end;)
        seen = sample_thread(&sweep, seen, end);
    array_free(&sweep.gil_holds);
    sample_builder_finish(&sweep.builder);
}
