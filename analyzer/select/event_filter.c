#include "select/event_filter.h"

#include "analysis/analysis.h"
#include "base/number_list.h"

enum { MAX_EARLY = 8192 }; /* more than a host can queue; older ones have lost their kernels */

struct sieved_device {
    bool known, wanted;
    const struct interval *stretch; /* of the last op that was kept */
    int64_t kept_reach_ns, left_out_reach_ns;
};

static struct sieved_device *device_of(struct sieve *sieve, int32_t id) {
    struct sieved_device *device = array_at(&sieve->devices, (size_t)id);
    if (!device->known)
        *device = (struct sieved_device){.known = true, .wanted = number_list_holds(sieve->mesh->devices, id)};
    return device;
}

static bool overlaps(struct interval window, int64_t start_ns, int64_t end_ns) {
    return start_ns < window.end_ns && (start_ns >= window.start_ns || end_ns > window.start_ns);
}

bool mesh_keeps_call(const struct mesh *mesh, int64_t start_ns, int64_t end_ns) {
    return mesh->by_launch ? stretches_at(&mesh->host, start_ns) != NULL : overlaps(mesh->window, start_ns, end_ns);
}

static void sift_call(struct sieve *sieve, const struct call *call) {
    const struct mesh *mesh = sieve->mesh;
    if (!mesh_keeps_call(mesh, call->start_ns, call->end_ns))
        return;
    if (call->device && !device_of(sieve, call->device - 1)->wanted) {
        sieve->launches_parted -= call->kind == CALL_LAUNCH && call_submits_work(call); /* its op will add one */
        return;
    }
    array_push(&sieve->calls, *call);
    array_last(&sieve->calls)->start_ns = MAX(call->start_ns, mesh->window.start_ns);
    array_last(&sieve->calls)->end_ns = MIN(call->end_ns, mesh->window.end_ns);
}

static int64_t bytes_until(const struct op *op, int64_t time_ns) {
    return (int64_t)((__int128)op->bytes * (time_ns - op->start_ns) / (op->end_ns - op->start_ns));
}

/* A copy keeps its share of the bytes, so that its bandwidth stays true. */
static void clip(struct op *op, struct interval window) {
    int64_t start_ns = MAX(op->start_ns, window.start_ns), end_ns = MIN(op->end_ns, window.end_ns);
    if (end_ns - start_ns < op->end_ns - op->start_ns)
        op->bytes = bytes_until(op, end_ns) - bytes_until(op, start_ns);
    op->resumes_ns = op->resumes_ns ? start_ns : 0;
    op->start_ns = start_ns;
    op->end_ns = end_ns;
}

/* A gap is not idle time while work that was left out runs, nor before the stretch that ends it has begun. */
static void mark_resumption(struct sieved_device *device, struct op *op, const struct interval *stretch) {
    int64_t resumes_ns = MAX(device->left_out_reach_ns, stretch == device->stretch ? 0 : stretch->start_ns);
    resumes_ns = MIN(resumes_ns, op->start_ns);
    /* With nothing before it, selected or not, the device's span starts at this op, as it always does. */
    if (resumes_ns > device->kept_reach_ns && (device->stretch || device->left_out_reach_ns))
        op->resumes_ns = MAX(op->resumes_ns, resumes_ns);
    device->stretch = stretch;
    device->kept_reach_ns = MAX(device->kept_reach_ns, op->end_ns);
}

static void count_early_kernel(struct sieve *sieve, const struct op *op) {
    if (op->kind == OP_KERNEL && op->end_ns <= sieve->mesh->window.start_ns &&
        idmap_get(&sieve->early, op->correlation) && collective_is_kernel(trace_text(sieve->trace, op->name)))
        ++*idmap_slot(&sieve->early, op->correlation);
}

static void sift_op(struct sieve *sieve, const struct op *op) {
    const struct mesh *mesh = sieve->mesh;
    struct sieved_device *device = device_of(sieve, op->device);
    const struct interval *stretch = mesh->by_launch ? stretches_at(&mesh->host, op_submitted_ns(op)) : NULL;
    bool kept = device->wanted && (stretch || !mesh->by_launch) && overlaps(mesh->window, op->start_ns, op->end_ns);
    bool timed = !(op->flags & OP_UNTIMED);

    if (op->flags & OP_HAS_CALL && op->call.kind == CALL_LAUNCH)
        sieve->launches_parted += mesh_keeps_call(mesh, op->call.start_ns, op->call.end_ns) - kept;
    if (timed && op->end_ns > mesh->window.end_ns)
        sieve->cut_short_ns = MIN(sieve->cut_short_ns, op_submitted_ns(op));
    if (!kept) {
        count_early_kernel(sieve, op);
        device->left_out_reach_ns = MAX(device->left_out_reach_ns, timed ? op->end_ns : 0);
        return;
    }
    sieve->device_events++;
    array_push(&sieve->ops, *op);
    clip(array_last(&sieve->ops), mesh->window);
    if (stretch && timed)
        mark_resumption(device, array_last(&sieve->ops), stretch);
}

static void begin_stretches(struct sieve *sieve, int64_t until_ns) {
    const stretches *host = &sieve->mesh->host;
    while (sieve->stretches_begun < host->count && host->items[sieve->stretches_begun].start_ns <= until_ns)
        ledger_restate(&sieve->ledger, host->items[sieve->stretches_begun++].start_ns, &sieve->memory);
}

/* A free need not say which device it is on, and does nothing if its block was left out. */
static void sift_memory(struct sieve *sieve, const struct memory_event *event) {
    bool on_device = event->action != MEMORY_FREE && event->kind < MEMORY_PINNED;
    if (on_device && !device_of(sieve, event->device)->wanted)
        return;
    sieve->device_events += on_device;
    begin_stretches(sieve, event->time_ns);
    if (stretches_at(&sieve->mesh->host, event->time_ns))
        ledger_show(&sieve->ledger, event, &sieve->memory);
    else
        ledger_hide(&sieve->ledger, event);
}

/* A sample counts for as much of its period as is selected. */
static void sift_sample(struct sieve *sieve, struct sample sample) {
    sample.counted_ns = stretches_overlap(&sieve->mesh->host, (struct interval){sample.start_ns, sample.end_ns});
    if (sample.counted_ns && (sample.kind != SAMPLE_GPU || device_of(sieve, (int32_t)sample.source)->wanted))
        array_push(&sieve->samples, sample);
}

/* One that was called before the window may run in it, and its kernel has no size or sequence without it. */
static void sift_collective(struct sieve *sieve, struct collective collective) {
    const struct mesh *mesh = sieve->mesh;
    bool is_early = collective.start_ns < mesh->window.start_ns && collective.correlation && !mesh->by_launch &&
                    !sieve->trace->health.no_device_times;
    if (!(is_early || mesh_keeps_call(mesh, collective.start_ns, collective.end_ns)) ||
        (collective.device && !device_of(sieve, collective.device - 1)->wanted))
        return;
    if (is_early && !idmap_get(&sieve->early, collective.correlation))
        *idmap_slot(&sieve->early, collective.correlation) = 1;
    collective.end_ns = MAX(collective.start_ns, MIN(collective.end_ns, mesh->window.end_ns));
    array_push(&sieve->collectives, collective);
}

static void drop_collectives_that_ran_early(struct sieve *sieve) {
    struct idmap waiting = {0};
    size_t kept = 0, early = 0;
    array_each(collective, &sieve->collectives) {
        early += collective->start_ns < sieve->mesh->window.start_ns;
    }
    for (size_t i = early - MIN(early, MAX_EARLY); i < sieve->collectives.count; i++) {
        const struct collective *collective = &sieve->collectives.items[i];
        uint32_t seen = idmap_get(&sieve->early, collective->correlation);
        if (seen && seen - 1 > collective->kernel_index)
            continue;
        if (seen)
            *idmap_slot(&waiting, collective->correlation) = seen;
        sieve->collectives.items[kept++] = *collective;
    }
    sieve->collectives.count = kept;
    idmap_free(&sieve->early);
    sieve->early = waiting;
}

static void pass_on(struct sieve *sieve) {
    struct slice slice = {
        .calls = {sieve->calls.items, sieve->calls.count},
        .ops = {sieve->ops.items, sieve->ops.count},
        .memory = {sieve->memory.items, sieve->memory.count},
        .ranges = {sieve->ranges.items, sieve->ranges.count},
        .samples = {sieve->samples.items, sieve->samples.count},
        .collectives = {sieve->collectives.items, sieve->collectives.count},
    };
    if (slice.calls.count || slice.ops.count || slice.memory.count || slice.ranges.count || slice.samples.count ||
        slice.collectives.count)
        sieve->next.take(sieve->next.context, &slice);
    sieve->events += (int64_t)(slice.calls.count + slice.ops.count);
    sieve->calls.count = sieve->ops.count = sieve->memory.count = sieve->ranges.count = sieve->samples.count = 0;
    sieve->collectives.count = 0;
}

#define LATEST(view, time) ((view).count ? array_last(&(view))->time : 0)

static void take(void *context, const struct slice *slice) {
    struct sieve *sieve = context;
    array_each(call, &slice->calls) {
        sift_call(sieve, call);
    }
    array_each(collective, &slice->collectives) {
        sift_collective(sieve, *collective);
    }
    array_each(op, &slice->ops) {
        sift_op(sieve, op);
    }
    array_each(event, &slice->memory) {
        sift_memory(sieve, event);
    }
    array_each(range, &slice->ranges) {
        if (stretches_cover(&sieve->mesh->host, range->start_ns, range->end_ns))
            array_push(&sieve->ranges, *range);
    }
    array_each(sample, &slice->samples) {
        sift_sample(sieve, *sample);
    }
    drop_collectives_that_ran_early(sieve);

    int64_t work_ns = MAX(LATEST(slice->calls, start_ns), LATEST(slice->ops, start_ns));
    int64_t other_ns = MAX(LATEST(slice->memory, time_ns), LATEST(slice->ranges, end_ns));
    other_ns = MAX(other_ns, LATEST(slice->samples, end_ns));
    other_ns = MAX(other_ns, LATEST(slice->collectives, start_ns));
    begin_stretches(sieve, MAX(work_ns, other_ns));
    /* All that is cut off at the window's start now starts at one instant, and an instant belongs to one slice. */
    if (MAX(work_ns, other_ns) >= sieve->mesh->window.start_ns)
        pass_on(sieve);
}

struct slice_sink sieve_sink(struct sieve *sieve) {
    sieve->hull = stretches_hull(&sieve->mesh->host);
    return (struct slice_sink){take, sieve, &sieve->hull, sieve->next.host_only};
}

void sieve_finish(struct sieve *sieve) {
    begin_stretches(sieve, sieve->mesh->window.start_ns);
    pass_on(sieve);
    array_free(&sieve->calls);
    array_free(&sieve->ops);
    array_free(&sieve->ranges);
    array_free(&sieve->samples);
    array_free(&sieve->collectives);
    idmap_free(&sieve->early);
    array_free(&sieve->memory);
    array_free(&sieve->devices);
    ledger_free(&sieve->ledger);
}
