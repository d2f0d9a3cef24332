/* A job repeats a few thousand calls and ops that differ only in their times. The columns that repeat are a shape,
 * which is written once in a segment, and each event holds only its id. The tables are bounded, and a row that finds no
 * room is written whole. For the writer thread only. */
#ifndef ZERNEL_RECORD_SHAPES_H
#define ZERNEL_RECORD_SHAPES_H

#include "../format/trace_tables.h"

enum { MAX_SHAPES = 1 << 15 };

/* Each moves the repeating columns out of `row`, and returns the shape that now holds them, or NULL. */
const struct trace_call *shape_extract_from_call(struct trace_call *row);
const struct trace_op *shape_extract_from_op(struct trace_op *row);

/* Replaces a handle by a small number, since the trace only has to tell events and graphs apart. */
uint64_t shape_number_handle(uint64_t handle);

void shapes_reset(void);

#endif
