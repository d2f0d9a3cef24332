/* Tracks NCCL's communicators. Each has an id, which all its ranks compute alike without communicating, and a count of
 * its calls. They are tracked whether or not the shim is recording. Thread-safe. */
#ifndef ZERNEL_INTERCEPT_COMMUNICATORS_H
#define ZERNEL_INTERCEPT_COMMUNICATORS_H

#include "../format/trace_tables.h"
#include "nccl_api.h"

/* Each returns the id of a communicator that is about to be made, or 0 if it cannot be known. */
uint64_t communicator_id_of_unique(const ncclUniqueId *unique, int rank, int size);
uint64_t communicator_id_of_own(void); /* with all its ranks in this process */
uint64_t communicator_id_of_split(ncclComm_t parent, int color);
uint64_t communicator_id_of_grown(ncclComm_t parent, int size);
uint64_t communicator_id_of_shrunk(ncclComm_t parent, const int *excluded, int count);

void communicator_add(ncclComm_t handle, uint64_t id);
void communicator_remove(ncclComm_t handle);

/* Fills in the row's communicator, rank, size and device. `function` is any function of the library that made the
 * handle. */
void communicator_describe(ncclComm_t handle, const void *function, struct trace_collective *row);

/* Counts a call of the row's kind and peer, or with a `step` of -1 undoes that. Returns the count, or 0 if unknown. */
uint64_t communicator_count(ncclComm_t handle, const struct trace_collective *row, int step);

#endif
