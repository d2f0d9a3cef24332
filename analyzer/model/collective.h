/* A call to NCCL that moves data between ranks: a collective, a send or a receive. The kernel launch that NCCL makes
 * for it is a separate `struct call`, and the kernel is an ordinary op.
 *
 * On every rank, the calls of one collective have the same communicator and sequence. Sends and receives are counted
 * separately for each pair of ranks and direction, so a's send to b matches b's receive from a with the same sequence.
 * Counts start when the communicator is created, so recordings that began at different times still agree. Where the
 * sequence is 0, calls can be matched only by order and kind.
 *
 * A call's kernel is the op with the same `correlation`. The calls of a group can share a kernel, and a call may have
 * none. The op lies in the same slice or a later one, and is missing if it never finished. All the ops of a graph
 * launch have one correlation, and `kernel_index` then counts its NCCL kernels in order of start. */
#pragma once

#include <stdbool.h>

#include "base/numbers.h"
#include "model/events.h"

enum collective_kind {
    COLLECTIVE_UNKNOWN,
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_REDUCE,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_SEND,
    COLLECTIVE_RECEIVE,
    COLLECTIVE_SEND_RECEIVE, /* a kernel that serves sends and receives, of which no more is known */
    COLLECTIVE_KIND_COUNT,
};

enum collective_flag {
    COLLECTIVE_GROUPED = 1 << 0,  /* made within ncclGroupStart, so it ends when its group does */
    COLLECTIVE_CAPTURED = 1 << 1, /* went into a graph: it ran nothing, and has no sequence or kernel */
    COLLECTIVE_REPLAYED = 1 << 2, /* a captured one, run by a graph launch, whose times and origin it has */
    COLLECTIVE_INFERRED = 1 << 3, /* known only by its kernel's name; the times and origin are the launch's */
    COLLECTIVE_FAILED = 1 << 4,   /* NCCL returned an error */
};

struct collective {
    int64_t start_ns, end_ns; /* on the host, which only queues the work */
    uint64_t correlation;     /* its kernel's, or 0 */
    uint64_t communicator;    /* the same on every rank of it, or 0 if unknown */
    uint64_t sequence;        /* from 1, or 0 if unknown */
    uint64_t stream;          /* as in `struct call` */
    int64_t bytes;            /* the larger of a rank's input and output, as nccl-tests counts it; or UNKNOWN */
    struct origin origin;
    uint32_t thread;
    uint32_t type;         /* the element type as a string, such as "bf16" */
    int64_t rank, size;    /* this rank in the communicator, and its size; or UNKNOWN */
    int64_t peer;          /* the other rank of a send or receive, or the root, within the communicator; or UNKNOWN */
    uint32_t kernel_index; /* 0 unless it was replayed */
    uint16_t device;       /* the ordinal + 1, or 0 if unknown */
    uint8_t kind;          /* enum collective_kind */
    uint8_t flags;         /* enum collective_flag */
};

static inline bool collective_is_point_to_point(enum collective_kind kind) {
    return kind >= COLLECTIVE_SEND;
}

/* Returns a collective of which only the kind is known. */
static inline struct collective collective_inferred(enum collective_kind kind) {
    return (struct collective){.bytes = UNKNOWN,
                               .rank = UNKNOWN,
                               .size = UNKNOWN,
                               .peer = UNKNOWN,
                               .kind = kind,
                               .flags = COLLECTIVE_INFERRED};
}

/* "all_reduce" and so on. */
const char *collective_kind_name(enum collective_kind kind);
