/* Turns the looks at one thread into rows of the trace. It keeps the last row open, so that it can grow. */
#ifndef ZERNEL_SAMPLER_ROWS_H
#define ZERNEL_SAMPLER_ROWS_H

#include "../format/trace_tables.h"

/* Adds a look, whose times are those that it stands for. `open` starts as all zeros. If the thread has not run since
 * its last look, this one also stands for any time between the two. */
void rows_add(struct trace_stack_sample *open, struct trace_stack_sample look, bool has_run);

/* Queues the open row. */
void rows_flush(struct trace_stack_sample *open);

/* How many rows have been begun, not counting those that only continue another. */
uint64_t rows_begun(void);

#endif
