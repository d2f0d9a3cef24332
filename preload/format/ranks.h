/* Chooses a process's rank when both its launcher and NCCL give it one. */
#ifndef ZERNEL_FORMAT_RANKS_H
#define ZERNEL_FORMAT_RANKS_H

#include "trace_tables.h"

#include <stdbool.h>

/* The launcher's rank is used, unless the launcher knows of only one process. A worker process inherits the rank of the
 * process that spawned it, so a worker in a larger communicator takes the communicator's rank too. */
static inline bool trace_takes_communicator_rank(const struct trace_status *status, int64_t world_size,
                                                 bool is_worker) {
    return status->communicator_rank &&
           (world_size <= 1 || (is_worker && status->communicator_size > (uint64_t)world_size));
}

#endif
