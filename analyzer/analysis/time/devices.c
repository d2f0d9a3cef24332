/* Lists the devices that a process used, and how long each was busy. The times are those of the device's timeline,
 * except for that of all communication, of which a timeline has only the exposed part. */
#include "analysis/analysis.h"

struct device_totals {
    bool has_ops, has_memory;
    int64_t comm_ns, comm_end_ns;
};

struct state {
    ARRAY(struct device_totals) by_device;
};

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    array_each(op, &slice->ops) {
        struct device_totals *totals = array_at(&state->by_device, op->device);
        totals->has_ops = true;
        if (!(op->flags & OP_UNTIMED) && op_communicates(context, op))
            totals->comm_ns += op_extend_union(&totals->comm_end_ns, op);
    }
    /* Without ops, memory is the only sign of which devices a process used. */
    array_each(event, &slice->memory) {
        if (event->action == MEMORY_ALLOCATE && event->kind < MEMORY_PINNED)
            array_at(&state->by_device, event->device)->has_memory = true;
    }
}

/* Returns NULL if none of the device's ops has times. This process's timelines are the last in the list. */
static const struct time_breakdown *breakdown_of(const struct analysis_context *context, int32_t id) {
    const struct device_timeline *timelines = context->summary->timing.timelines.items;
    for (size_t i = context->summary->timing.timelines.count; i-- > 0 && timelines[i].process == context->process;)
        if (timelines[i].device == id)
            return &timelines[i].whole;
    return NULL;
}

static struct device_summary summarize(struct analysis_context *context, int32_t id, int64_t comm_ns) {
    const struct device *device = trace_device(context->trace, id);
    const struct time_breakdown *time = breakdown_of(context, id);
    return (struct device_summary){
        .process = context->process,
        .id = id,
        .name = context_text(context, device->name),
        .uuid = context_text(context, device->uuid),
        .memory_bytes = device->memory_bytes,
        .sm_count = device->sm_count ?: UNKNOWN,
        .compute_major = device->compute_major,
        .compute_minor = device->compute_minor,
        .span_ns = time ? breakdown_sum(time, ALL_CATEGORIES) : UNKNOWN,
        .busy_ns = time ? breakdown_sum(time, BUSY_CATEGORIES) : UNKNOWN,
        .idle_ns = time ? breakdown_sum(time, IDLE_CATEGORIES) : UNKNOWN,
        .compute_ns = time ? time->category_ns[BUSY_COMPUTE] : UNKNOWN,
        .comm_ns = time ? comm_ns : UNKNOWN,
        .comm_exposed_ns = time ? time->category_ns[BUSY_COMMUNICATION] : UNKNOWN,
        .copy_exposed_ns = time ? time->category_ns[BUSY_COPY] : UNKNOWN,
    };
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    bool lacks_ops = context->trace->health.no_device_times;
    if (lacks_ops && !state->by_device.count) {
        array_each(device, &context->trace->devices) {
            array_push(&context->summary->devices, summarize(context, device->id, UNKNOWN));
        }
    }
    for (int32_t id = 0; id < (int32_t)state->by_device.count; id++) {
        const struct device_totals *totals = &state->by_device.items[id];
        if (totals->has_ops || (lacks_ops && totals->has_memory))
            array_push(&context->summary->devices, summarize(context, id, totals->comm_ns));
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_free(&state->by_device);
}

const struct analysis devices_analysis = {sizeof(struct state), take_slice, finish, release};
