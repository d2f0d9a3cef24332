#include "analysis/kernels/occupancy.h"

#include <math.h>
#include <stddef.h>

#include "base/numbers.h"

enum { WARP_THREADS = 32, MAX_BLOCK_THREADS = 1024, WARP_REGISTER_UNIT = 256 };

/* One multiprocessor, from the CUDA programming guide's table of compute capabilities. */
static const struct multiprocessor {
    int capability;
    int warps, blocks, shared_kib, kibiregisters;
} multiprocessors[] = {
    {30, 64, 16, 48, 64},   {32, 64, 16, 48, 64},   {35, 64, 16, 48, 64},   {37, 64, 16, 112, 128},
    {50, 64, 32, 64, 64},   {52, 64, 32, 96, 64},   {53, 64, 32, 64, 64},   {60, 64, 32, 64, 64},
    {61, 64, 32, 96, 64},   {62, 64, 32, 64, 64},   {70, 64, 32, 96, 64},   {72, 64, 32, 96, 64},
    {75, 32, 16, 64, 64},   {80, 64, 32, 164, 64},  {86, 48, 16, 100, 64},  {87, 48, 16, 164, 64},
    {88, 48, 16, 100, 64},  {89, 48, 24, 100, 64},  {90, 64, 32, 228, 64},  {100, 64, 32, 228, 64},
    {101, 48, 24, 228, 64}, {103, 64, 32, 228, 64}, {110, 48, 24, 228, 64}, {120, 48, 24, 100, 64},
    {121, 48, 24, 100, 64},
};

/* The registers are split among the schedulers, and a warp's all come from one share. */
static int64_t warps_by_registers(const struct multiprocessor *sm, int64_t registers) {
    int schedulers = sm->capability == 60 ? 2 : 4;
    return sm->kibiregisters * 1024 / schedulers / roundup(registers * WARP_THREADS, WARP_REGISTER_UNIT) * schedulers;
}

/* From Ampere on, the driver keeps 1 KiB of each block's for itself. */
static int64_t blocks_by_shared_memory(const struct multiprocessor *sm, int64_t bytes) {
    int64_t taken = sm->capability >= 80 ? roundup(bytes + 1024, 128) : roundup(bytes, 256);
    return taken ? (int64_t)sm->shared_kib * 1024 / taken : INT64_MAX;
}

struct occupancy occupancy_of(int capability, struct block_needs needs) {
    const struct multiprocessor *sm = multiprocessors, *end = sm + COUNT_OF(multiprocessors);
    while (sm < end && sm->capability != capability)
        sm++;
    if (sm == end || !needs.threads || needs.threads > MAX_BLOCK_THREADS || !needs.registers)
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
