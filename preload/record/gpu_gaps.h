/* Tells whether a GPU has lately had no work, running or queued, for a millisecond or more at a time, so that the
 * sampler is fast only when that is of use. It is an estimate from CUPTI's records, about half a second late. For the
 * writer thread only. */
#ifndef ZERNEL_RECORD_GPU_GAPS_H
#define ZERNEL_RECORD_GPU_GAPS_H

#include "../format/trace_tables.h"

enum gpu_gaps { GPU_GAPS_NONE, GPU_GAPS_ONE, GPU_GAPS_RECURRING };

void gpu_gaps_add_launch(const struct trace_call *launch);

/* Ops may come in any order. */
void gpu_gaps_add(const struct trace_op *op);

/* Of the device that has the most. */
enum gpu_gaps gpu_gaps_lately(void);

#endif
