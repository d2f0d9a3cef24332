#include "model/trace.h"

#include <stdarg.h>
#include <stdio.h>

void trace_init(struct trace *trace) {
    *trace = (struct trace){
        .pid = UNKNOWN,
        .rank = UNKNOWN,
        .world_size = UNKNOWN,
        .health = {.dropped_records = UNKNOWN, .tracer_cpu_ns = UNKNOWN, .sampler = UNKNOWN_SAMPLER_COUNTS},
    };
}

void trace_free(struct trace *trace) {
    strtab_free(&trace->strings);
    stacks_free(&trace->stacks);
    op_costs_free(&trace->costs);
    array_free(&trace->versions);
    array_free(&trace->binaries);
    array_free(&trace->environment);
    array_free(&trace->devices);
    array_free(&trace->unfinished_calls);
    array_free(&trace->unfinished_collectives);
    array_free(&trace->health.notes);
    array_free(&trace->health.losses);
    array_free(&trace->health.segment_gaps_ns);
}

struct device *trace_device(struct trace *trace, int32_t id) {
    return array_find(device, &trace->devices, device->id == id)
               ?: array_push(&trace->devices,
                             (struct device){.id = id, .memory_bytes = UNKNOWN, .peak_reserved_bytes = UNKNOWN});
}

void trace_set_property(struct trace *trace, property_list *list, const char *name, const char *value) {
    struct property property = {strtab_id(&trace->strings, name), strtab_id(&trace->strings, value)};
    array_each(known, list) {
        if (known->name == property.name) {
            *known = property;
            return;
        }
    }
    array_push(list, property);
}

void trace_note(struct trace *trace, enum note_level level, const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    uint32_t id = strtab_id(&trace->strings, text);
    if (!array_find(note, &trace->health.notes, note->text == id))
        array_push(&trace->health.notes, (struct note){.level = level, .text = id});
}

bool trace_lost_between(const struct trace *trace, int64_t start_ns, int64_t end_ns) {
    const struct interval *loss = interval_set_next(&trace->health.losses, start_ns);
    return loss && loss->start_ns < end_ns;
}
