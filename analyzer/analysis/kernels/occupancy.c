#include "analysis/kernels/occupancy.h"

#include <math.h>

#include "base/numbers.h"
#include "knowledge/gpu.h"

enum { WARP_THREADS = 32, MAX_BLOCK_THREADS = 1024, WARP_REGISTER_UNIT = 256 };

/* The registers are split among the schedulers, and all of a warp's registers come from one scheduler. */
static int64_t warps_by_registers(const struct multiprocessor *sm, int64_t registers) {
    int schedulers = sm->capability == 60 ? 2 : 4;
    return sm->kibiregisters * 1024 / schedulers / roundup(registers * WARP_THREADS, WARP_REGISTER_UNIT) * schedulers;
}

/* From Ampere on, the driver reserves 1 KiB of shared memory for each block. */
static int64_t blocks_by_shared_memory(const struct multiprocessor *sm, int64_t bytes) {
    int64_t taken = sm->capability >= 80 ? roundup(bytes + 1024, 128) : roundup(bytes, 256);
    return taken ? (int64_t)sm->shared_kib * 1024 / taken : INT64_MAX;
}

struct occupancy occupancy_of(int capability, struct block_needs needs) {
    const struct multiprocessor *sm = multiprocessor_of(capability);
    if (!sm || !needs.threads || needs.threads > MAX_BLOCK_THREADS || !needs.registers)
        return (struct occupancy){.share = NAN};

    int64_t warps = howmany(needs.threads, WARP_THREADS), blocks = INT64_MAX;
    const int64_t allowed[] = {
        sm->warps / warps, /* in the order of enum occupancy_limit */
        warps_by_registers(sm, needs.registers) / warps,
        blocks_by_shared_memory(sm, needs.shared_bytes),
        sm->blocks,
    };
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        blocks = MIN(blocks, allowed[i]);
    struct occupancy occupancy = {(int)blocks, 0, blocks ? (double)(blocks * warps) / sm->warps : NAN};
    for (size_t i = 0; blocks && i < COUNT_OF(allowed); i++)
        occupancy.limits |= (unsigned)(allowed[i] == blocks) << i;
    return occupancy;
}
