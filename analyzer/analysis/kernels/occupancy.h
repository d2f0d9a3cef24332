/* Theoretical occupancy: how many of a kernel's blocks fit on one multiprocessor at once, and what stops more. It
 * takes all the shared memory to be available, as it is unless the program asks for a larger cache. */
#pragma once

#include <stdint.h>

enum occupancy_limit {
    LIMIT_WARPS = 1 << 0,
    LIMIT_REGISTERS = 1 << 1,
    LIMIT_SHARED_MEMORY = 1 << 2,
    LIMIT_BLOCKS = 1 << 3,
};

/* What one block of a launch needs. */
struct block_needs {
    uint32_t threads, registers; /* registers for each thread */
    uint32_t shared_bytes;       /* static and dynamic */
};

struct occupancy {
    int blocks;      /* 0 if unknown: the trace lacks a figure, or the compute capability is new */
    unsigned limits; /* each enum occupancy_limit that allows no more blocks */
    double share;    /* of the multiprocessor's warps; or NAN */
};

/* The capability is 86 for 8.6. */
struct occupancy occupancy_of(int capability, struct block_needs needs);
