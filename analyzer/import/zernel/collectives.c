#include "import/zernel/collectives.h"

#include "import/zernel/rows.h"

static const uint8_t kinds[] = {
    [TRACE_COLLECTIVE_ALL_REDUCE] = COLLECTIVE_ALL_REDUCE,
    [TRACE_COLLECTIVE_ALL_GATHER] = COLLECTIVE_ALL_GATHER,
    [TRACE_COLLECTIVE_REDUCE_SCATTER] = COLLECTIVE_REDUCE_SCATTER,
    [TRACE_COLLECTIVE_BROADCAST] = COLLECTIVE_BROADCAST,
    [TRACE_COLLECTIVE_REDUCE] = COLLECTIVE_REDUCE,
    [TRACE_COLLECTIVE_ALL_TO_ALL] = COLLECTIVE_ALL_TO_ALL,
    [TRACE_COLLECTIVE_GATHER] = COLLECTIVE_GATHER,
    [TRACE_COLLECTIVE_SCATTER] = COLLECTIVE_SCATTER,
    [TRACE_COLLECTIVE_SEND] = COLLECTIVE_SEND,
    [TRACE_COLLECTIVE_RECEIVE] = COLLECTIVE_RECEIVE,
};

static uint8_t flags_of(uint64_t flags) {
    return (flags & TRACE_COLLECTIVE_GROUPED ? COLLECTIVE_GROUPED : 0) |
           (flags & TRACE_COLLECTIVE_CAPTURED ? COLLECTIVE_CAPTURED : 0) |
           (flags & TRACE_COLLECTIVE_REPLAYED ? COLLECTIVE_REPLAYED : 0) |
           (flags & TRACE_COLLECTIVE_FAILED ? COLLECTIVE_FAILED : 0);
}

static int64_t value_of(trace_reading reading, uint64_t most) {
    return reading && reading - 1 <= most ? (int64_t)(reading - 1) : UNKNOWN;
}

struct collective collective_of_row(const struct trace_collective *row) {
    return (struct collective){
        .start_ns = (int64_t)row->start_ns,
        .end_ns = (int64_t)(row->start_ns + row->duration_ns),
        .correlation = row->correlation ? HAS_CORRELATION | (uint32_t)(row->correlation - 1) : 0,
        .communicator = row->communicator,
        .sequence = row->sequence <= EVENT_VALUE_MAX ? row->sequence : 0,
        .stream = stream_identity(row->stream, row->device, row->thread),
        .bytes = value_of(row->bytes, EVENT_VALUE_MAX),
        .origin.python = (uint32_t)row->python_stack,
        .origin.native = (uint32_t)row->native_stack,
        .thread = (uint32_t)row->thread,
        .type = (uint32_t)row->type,
        .rank = value_of(row->rank, INT32_MAX),
        .size = value_of(row->size, INT32_MAX) ?: UNKNOWN,
        .peer = value_of(row->peer, INT32_MAX),
        .kernel_index = (uint32_t)row->kernel_index,
        .device = row->device <= MAX_DEVICES ? (uint16_t)row->device : 0,
        .kind = row->kind < COUNT_OF(kinds) ? kinds[row->kind] : COLLECTIVE_UNKNOWN,
        .flags = flags_of(row->flags),
    };
}

struct collective collective_of_launch(const struct call *call, const struct names *names) {
    struct collective collective = collective_inferred(names->collective_kinds.items[call->kernel] - 1);
    bool runs = call->status == 0 && !(call->flags & CALL_CAPTURED);
    collective.start_ns = call->start_ns;
    collective.end_ns = call->end_ns;
    collective.correlation = runs ? call->correlation : 0;
    collective.stream = call->stream;
    collective.origin = call->origin;
    collective.thread = call->thread;
    collective.device = call->device;
    collective.flags |=
        (call->status ? COLLECTIVE_FAILED : 0) | (call->flags & CALL_CAPTURED ? COLLECTIVE_CAPTURED : 0);
    return collective;
}
