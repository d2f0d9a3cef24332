/* Records calls to NCCL. The writer is told as a call begins, in case it never returns. Its row is written when its
 * group ends, since only then does NCCL launch its kernel. A call outside any group is a group of one. These functions
 * keep errno. */
#ifndef ZERNEL_INTERCEPT_COLLECTIVES_H
#define ZERNEL_INTERCEPT_COLLECTIVES_H

#include "../format/trace_tables.h"
#include "nccl_api.h"

#include <cuda.h>
#include <stdbool.h>

struct collective_request {
    enum trace_collective_kind kind;
    size_t count;
    ncclDataType_t type;
    int peer; /* or the root, or -1 */
    ncclComm_t communicator;
    CUstream stream;
};

struct collective {
    struct trace_collective row;
    ncclComm_t handle;
    bool is_launched;
};

/* With a single rank a collective is at most a copy, and NCCL drops an empty collective. */
static inline bool collective_needs_kernel(const struct collective *call) {
    return (call->row.size - 1 != 1 && call->row.bytes - 1 != 0) || call->row.kind >= TRACE_COLLECTIVE_SEND;
}

/* Whether a kernel in a graph will carry it. */
static inline bool collective_is_captured(const struct collective *call) {
    return collective_needs_kernel(call) && call->row.flags & TRACE_COLLECTIVE_CAPTURED &&
           !(call->row.flags & TRACE_COLLECTIVE_FAILED);
}

/* Call these around each hooked function. nccl_enter returns false when NCCL calls its own functions, and nccl_leave
 * must not follow then. `depth_change` is 1 for ncclGroupStart, and -1 for the end of a group. */
bool nccl_enter(void);
void nccl_leave(ncclResult_t status, int depth_change);

/* Call this between those two. `function` is NCCL's real function. */
void collective_begin(struct collective_request request, const void *function);

/* Notes a communicator that is being made. Within a group, it has no handle until the group ends. */
void nccl_expect_communicator(ncclComm_t *handle, uint64_t id);

/* The group ends without running anything. */
void nccl_discard_group(void);

/* Matches a launch that this thread makes from within NCCL with the calls that it carries. */
void collectives_join_launch(struct trace_call *launch);

/* Gives the row to the writer. */
void collective_write(enum trace_table table, const struct trace_collective *row);

#endif
