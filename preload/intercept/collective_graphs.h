/* Launching a graph calls no NCCL function. So the calls that were captured into the graph are kept, and written again
 * for each launch. They are copied from the capture to the graph, and from there to its executables. Thread-safe. */
#ifndef ZERNEL_INTERCEPT_COLLECTIVE_GRAPHS_H
#define ZERNEL_INTERCEPT_COLLECTIVE_GRAPHS_H

#include "collectives.h"

/* Counts an NCCL kernel that is being captured, and returns its index. This sets graphs_hold_collectives, and until
 * then the other functions need not be called. */
uint64_t graphs_count_kernel(uint64_t device);

/* Keeps the calls of a group that were captured. */
void graphs_capture(const struct collective *calls, size_t count);

/* `graph` is 0 if the capture failed. */
void graphs_end_capture(uint64_t graph);
void graphs_instantiate(uint64_t executable, uint64_t graph);
void graphs_replay(const struct trace_call *launch);

#endif
