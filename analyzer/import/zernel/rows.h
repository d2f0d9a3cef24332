/* Turns single rows into the model's events, with times still on the file's clock. Impossible values are faults of the
 * table. A kind that only a later version knows is not: the event is generic if it can be, and left out if not. */
#pragma once

#include "import/zernel/devices.h"

/* Set in a call's correlation until the join has seen it, since 0 is an id like any other. */
#define HAS_CORRELATION (UINT64_C(1) << 32)

/* The default streams have one name for many streams. Handles are aligned, so these identities cannot meet one. */
static inline uint64_t stream_identity(uint64_t stream, uint64_t device, uint64_t thread) {
    if (stream == TRACE_STREAM_LEGACY)
        return stream | device << 8;
    if (stream == TRACE_STREAM_PER_THREAD)
        return stream | device << 8 | thread << 32;
    return stream;
}

void call_of_row(struct call *call, const struct trace_call *row, const struct names *names, struct chunk_table *table);

/* Returns false for a row to be left out. The op's device and stream go to `stream`, in CUPTI's numbers. */
bool op_of_row(struct op *op, struct cupti_stream *stream, const struct trace_op *row, const struct names *names,
               struct chunk_table *table);

/* Likewise, for a row from names_next_row. */
bool memory_of_row(struct memory_event *event, const struct trace_memory *row, struct chunk_table *table);
