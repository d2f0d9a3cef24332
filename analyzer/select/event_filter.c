#include "select/event_filter.h"

#include "base/number_list.h"
#include "knowledge/nccl_name.h"

enum { MAX_EARLY = 8192 }; /* more collectives than a host can queue; the kernels of older ones were lost */

struct filtered_device {
    bool known, wanted;
    const struct interval *interval; /* the selected interval in which the last kept op was submitted */
    int64_t kept_end_ns, left_out_end_ns;
};

static struct filtered_device *device_of(struct event_filter *filter, int32_t id) {
    struct filtered_device *device = array_at(&filter->devices, (size_t)id);
    if (!device->known)
        *device = (struct filtered_device){.known = true, .wanted = number_list_holds(filter->spec->devices, id)};
    return device;
}

static bool overlaps(struct interval bounds, int64_t start_ns, int64_t end_ns) {
    return start_ns < bounds.end_ns && (start_ns >= bounds.start_ns || end_ns > bounds.start_ns);
}

bool filter_keeps_call(const struct filter_spec *spec, int64_t start_ns, int64_t end_ns) {
    return spec->by_launch ? interval_set_at(&spec->host_times, start_ns) != NULL
                           : overlaps(spec->time_bounds, start_ns, end_ns);
}

static void filter_call(struct event_filter *filter, const struct call *call) {
    const struct filter_spec *spec = filter->spec;
    if (!filter_keeps_call(spec, call->start_ns, call->end_ns))
        return;
    if (call->device && !device_of(filter, call->device - 1)->wanted) {
        filter->launches_minus_ops -=
            call->kind == CALL_LAUNCH && call_submits_work(call); /* filter_op adds one back */
        return;
    }
    array_push(&filter->kept.calls, *call);
    array_last(&filter->kept.calls)->start_ns = MAX(call->start_ns, spec->time_bounds.start_ns);
    array_last(&filter->kept.calls)->end_ns = MIN(call->end_ns, spec->time_bounds.end_ns);
}

static int64_t bytes_until(const struct op *op, int64_t time_ns) {
    return (int64_t)((__int128)op->bytes * (time_ns - op->start_ns) / (op->end_ns - op->start_ns));
}

/* A copy keeps its share of the bytes, so that its bandwidth stays true. */
static void clip(struct op *op, struct interval bounds) {
    int64_t start_ns = MAX(op->start_ns, bounds.start_ns), end_ns = MIN(op->end_ns, bounds.end_ns);
    if (end_ns - start_ns < op->end_ns - op->start_ns)
        op->bytes = bytes_until(op, end_ns) - bytes_until(op, start_ns);
    op->unobserved_until_ns = op->unobserved_until_ns ? start_ns : 0;
    op->start_ns = start_ns;
    op->end_ns = end_ns;
}

/* A gap is not idle time while unselected work runs, nor before the next selected interval has begun. */
static void mark_resumption(struct filtered_device *device, struct op *op, const struct interval *interval) {
    int64_t unobserved_until_ns = MAX(device->left_out_end_ns, interval == device->interval ? 0 : interval->start_ns);
    unobserved_until_ns = MIN(unobserved_until_ns, op->start_ns);
    /* If no op came before, selected or not, the device's span starts at this op, as it does with no selection. */
    if (unobserved_until_ns > device->kept_end_ns && (device->interval || device->left_out_end_ns))
        op->unobserved_until_ns = MAX(op->unobserved_until_ns, unobserved_until_ns);
    device->interval = interval;
    device->kept_end_ns = MAX(device->kept_end_ns, op->end_ns);
}

static void count_early_kernel(struct event_filter *filter, const struct op *op) {
    if (op->kind == OP_KERNEL && op->end_ns <= filter->spec->time_bounds.start_ns &&
        idmap_get(&filter->early_collectives, op->correlation) &&
        collective_is_kernel(trace_text(filter->trace, op->name)))
        ++*idmap_slot(&filter->early_collectives, op->correlation);
}

static void filter_op(struct event_filter *filter, const struct op *op) {
    const struct filter_spec *spec = filter->spec;
    struct filtered_device *device = device_of(filter, op->device);
    const struct interval *interval = spec->by_launch ? interval_set_at(&spec->host_times, op_submitted_ns(op)) : NULL;
    bool kept =
        device->wanted && (interval || !spec->by_launch) && overlaps(spec->time_bounds, op->start_ns, op->end_ns);
    bool timed = !(op->flags & OP_UNTIMED);

    if (op->flags & OP_HAS_CALL && op->call.kind == CALL_LAUNCH)
        filter->launches_minus_ops += filter_keeps_call(spec, op->call.start_ns, op->call.end_ns) - kept;
    if (timed && op->end_ns > spec->time_bounds.end_ns)
        filter->first_cut_op_submitted_ns = MIN(filter->first_cut_op_submitted_ns, op_submitted_ns(op));
    if (!kept) {
        count_early_kernel(filter, op);
        device->left_out_end_ns = MAX(device->left_out_end_ns, timed ? op->end_ns : 0);
        return;
    }
    filter->device_events++;
    array_push(&filter->kept.ops, *op);
    clip(array_last(&filter->kept.ops), spec->time_bounds);
    if (interval && timed)
        mark_resumption(device, array_last(&filter->kept.ops), interval);
}

static void begin_intervals(struct event_filter *filter, int64_t until_ns) {
    const interval_set *host = &filter->spec->host_times;
    while (filter->intervals_begun < host->count && host->items[filter->intervals_begun].start_ns <= until_ns)
        live_allocations_restate(&filter->allocations, host->items[filter->intervals_begun++].start_ns, &filter->kept);
}

/* A free need not name its device, so every free passes. It does nothing if its allocation was left out. */
static void filter_memory(struct event_filter *filter, const struct memory_event *event) {
    bool on_device = event->action != MEMORY_FREE && event->kind < MEMORY_PINNED;
    if (on_device && !device_of(filter, event->device)->wanted)
        return;
    filter->device_events += on_device;
    begin_intervals(filter, event->time_ns);
    if (interval_set_at(&filter->spec->host_times, event->time_ns))
        live_allocations_keep(&filter->allocations, event, &filter->kept);
    else
        live_allocations_skip(&filter->allocations, event);
}

/* A sample counts for as much of its period as is selected. */
static void filter_sample(struct event_filter *filter, const struct telemetry_sample *whole) {
    struct telemetry_sample sample = *whole;
    sample.counted_ns =
        interval_set_overlap(&filter->spec->host_times, (struct interval){sample.start_ns, sample.end_ns});
    if (sample.counted_ns && (sample.kind != SAMPLE_GPU || device_of(filter, (int32_t)sample.source)->wanted))
        array_push(&filter->kept.telemetry, sample);
}

static void filter_stack_sample(struct event_filter *filter, const struct stack_sample *whole) {
    const struct filter_spec *spec = filter->spec;
    struct stack_sample sample = *whole;
    sample.start_ns = MAX(sample.start_ns, spec->time_bounds.start_ns);
    sample.end_ns = MIN(sample.end_ns, spec->time_bounds.end_ns);
    if (sample.start_ns < sample.end_ns &&
        interval_set_overlap(&spec->host_times, (struct interval){sample.start_ns, sample.end_ns}))
        array_push(&filter->kept.stack_samples, sample);
}

/* A collective that was called before the bounds is kept for now, since its kernel may run within them. */
static void filter_collective(struct event_filter *filter, const struct collective *whole) {
    struct collective collective = *whole;
    const struct filter_spec *spec = filter->spec;
    bool is_early = collective.start_ns < spec->time_bounds.start_ns && collective.correlation && !spec->by_launch &&
                    !filter->trace->health.no_device_times;
    if (!(is_early || filter_keeps_call(spec, collective.start_ns, collective.end_ns)) ||
        (collective.device && !device_of(filter, collective.device - 1)->wanted))
        return;
    if (is_early && !idmap_get(&filter->early_collectives, collective.correlation))
        *idmap_slot(&filter->early_collectives, collective.correlation) = 1;
    collective.end_ns = MAX(collective.start_ns, MIN(collective.end_ns, spec->time_bounds.end_ns));
    array_push(&filter->kept.collectives, collective);
}

static void drop_collectives_that_ran_early(struct event_filter *filter) {
    struct idmap waiting = {0};
    size_t kept = 0, early = array_count_if(collective, &filter->kept.collectives,
                                            collective->start_ns < filter->spec->time_bounds.start_ns);
    for (size_t i = early - MIN(early, MAX_EARLY); i < filter->kept.collectives.count; i++) {
        const struct collective *collective = &filter->kept.collectives.items[i];
        uint32_t seen = idmap_get(&filter->early_collectives, collective->correlation);
        if (seen && seen - 1 > collective->kernel_index)
            continue;
        if (seen)
            *idmap_slot(&waiting, collective->correlation) = seen;
        filter->kept.collectives.items[kept++] = *collective;
    }
    filter->kept.collectives.count = kept;
    idmap_free(&filter->early_collectives);
    filter->early_collectives = waiting;
}

static void pass_on(struct event_filter *filter) {
    struct slice slice = event_lists_view(&filter->kept);
    if (slice_event_count(&slice))
        filter->next.take(filter->next.user_data, &slice);
    filter->events += (int64_t)(slice.calls.count + slice.ops.count);
    event_lists_drop(&filter->kept, slice);
}

/* The rule for a stream that has none of its own: an event is kept if it lies wholly in the selected time. */
static void filter_by_time(struct event_filter *filter, const struct slice *slice) {
#define KEEP_COVERED(name, type, time, start, end)                                    \
    array_each(event, &slice->name) {                                                 \
        if (interval_set_covers(&filter->spec->host_times, event->start, event->end)) \
            array_push(&filter->kept.name, *event);                                   \
    }
    EVENT_STREAMS(KEEP_COVERED)
}

/* Applies a stream's own rule to each of its events, and leaves the list empty. */
#define FILTER_LIST(filter, list, rule)  \
    for (; (list).count; (list).count--) \
    rule(filter, (list).items++)

static void take(void *user_data, const struct slice *slice) {
    struct event_filter *filter = user_data;
    struct slice rest = *slice;
    FILTER_LIST(filter, rest.calls, filter_call);
    FILTER_LIST(filter, rest.collectives, filter_collective);
    FILTER_LIST(filter, rest.ops, filter_op);
    FILTER_LIST(filter, rest.memory, filter_memory);
    FILTER_LIST(filter, rest.telemetry, filter_sample);
    FILTER_LIST(filter, rest.stack_samples, filter_stack_sample);
    filter_by_time(filter, &rest);
    drop_collectives_that_ran_early(filter);

    int64_t last_ns = slice_last_ns(slice);
    begin_intervals(filter, last_ns);
    /* Clipped events all start where the selection does. They must share a slice, so nothing is passed on before. */
    if (last_ns >= filter->spec->time_bounds.start_ns)
        pass_on(filter);
}

struct slice_sink event_filter_sink(struct event_filter *filter) {
    filter->bounds = interval_set_bounds(&filter->spec->host_times);
    return (struct slice_sink){take, filter, &filter->bounds, filter->next.host_only};
}

void event_filter_finish(struct event_filter *filter) {
    begin_intervals(filter, filter->spec->time_bounds.start_ns);
    pass_on(filter);
    event_lists_free(&filter->kept);
    idmap_free(&filter->early_collectives);
    array_free(&filter->devices);
    live_allocations_free(&filter->allocations);
}
