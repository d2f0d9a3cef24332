/* Occupancy, judged by NVIDIA's own calculator. */
#include <cuda_occupancy.h>
#include <math.h>

#include "analysis/kernels/occupancy.h"
#include "base/numbers.h"
#include "unit.h"

/* What cudaGetDeviceProperties gives the calculator, which supplies the rest itself. */
static const struct gpu {
    int major, minor, threads, shared_bytes, registers;
} gpus[] = {
    {3, 0, 2048, 49152, 65536},   {3, 2, 2048, 49152, 65536},   {3, 5, 2048, 49152, 65536},
    {3, 7, 2048, 114688, 131072}, {5, 0, 2048, 65536, 65536},   {5, 2, 2048, 98304, 65536},
    {5, 3, 2048, 65536, 65536},   {6, 0, 2048, 65536, 65536},   {6, 1, 2048, 98304, 65536},
    {6, 2, 2048, 65536, 65536},   {7, 0, 2048, 98304, 65536},   {7, 2, 2048, 98304, 65536},
    {7, 5, 1024, 65536, 65536},   {8, 0, 2048, 167936, 65536},  {8, 6, 1536, 102400, 65536},
    {8, 7, 1536, 167936, 65536},  {8, 8, 1536, 102400, 65536},  {8, 9, 1536, 102400, 65536},
    {9, 0, 2048, 233472, 65536},  {10, 0, 2048, 233472, 65536}, {10, 1, 1536, 233472, 65536},
    {10, 3, 2048, 233472, 65536}, {11, 0, 1536, 233472, 65536}, {12, 0, 1536, 102400, 65536},
    {12, 1, 1536, 102400, 65536},
};

static cudaOccResult ask_nvidia(const struct gpu *gpu, struct block_needs needs) {
    size_t reserved_bytes = gpu->major >= 8 ? 1024 : 0;
    cudaOccDeviceProp device = {
        .computeMajor = gpu->major,
        .computeMinor = gpu->minor,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = gpu->threads,
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = gpu->registers,
        .warpSize = 32,
        .sharedMemPerBlock = 49152,
        .sharedMemPerMultiprocessor = gpu->shared_bytes,
        .numSms = 1,
        .sharedMemPerBlockOptin = gpu->shared_bytes - reserved_bytes,
        .reservedSharedMemPerBlock = reserved_bytes,
    };
    cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = 1024,
                                    .numRegs = (int)needs.registers,
                                    .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                    .maxDynamicSharedSizeBytes = needs.shared_bytes,
                                    .numBlockBarriers = 1};
    cudaOccDeviceState state = {CACHE_PREFER_NONE, SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result = {0};
    assert_int_equal(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, (int)needs.threads,
                                                             needs.shared_bytes),
                     CUDA_OCC_SUCCESS);
    return result;
}

/* From 1 to `most`, with small values as likely as large ones. */
static uint32_t draw(uint64_t *seed, uint32_t most) {
    uint32_t limit = most >> random_below(seed, 8);
    return 1 + (uint32_t)random_below(seed, limit);
}

TEST(occupancy_agrees_with_nvidia_on_every_capability) {
    enum { LAUNCHES = 20000, OUR_LIMITS = 0xf }; /* one barrier a block never allows fewer than LIMIT_BLOCKS does */
    uint64_t seed = 1;
    for (const struct gpu *gpu = gpus; gpu < gpus + COUNT_OF(gpus); gpu++) {
        unsigned sole_limits = 0;
        int compared = 0;
        for (int i = 0; i < LAUNCHES; i++) {
            struct block_needs needs = {draw(&seed, 1024), draw(&seed, 255), 0};
            needs.shared_bytes = i % 3 ? draw(&seed, (uint32_t)gpu->shared_bytes) : 0;
            cudaOccResult expected = ask_nvidia(gpu, needs);
            if (!expected.activeBlocksPerMultiprocessor) /* it could not be launched, so it is in no trace */
                continue;
            struct occupancy found = occupancy_of(gpu->major * 10 + gpu->minor, needs);
            assert_int_equal(found.blocks, expected.activeBlocksPerMultiprocessor);
            assert_int_equal(found.limits, expected.limitingFactors & OUR_LIMITS);
            assert_int_equal(lround(found.share * gpu->threads), found.blocks * roundup(needs.threads, 32));
            sole_limits |= powerof2(found.limits) ? found.limits : 0;
            compared++;
        }
        assert_int_equal(sole_limits, OUR_LIMITS);
        assert_in_range(compared, LAUNCHES * 3 / 4, LAUNCHES);
    }
}

TEST(occupancy_is_unknown_without_the_facts) {
    const struct occupancy unknown[] = {
        occupancy_of(0, (struct block_needs){128, 32, 0}),
        occupancy_of(130, (struct block_needs){128, 32, 0}),
        occupancy_of(80, (struct block_needs){0, 32, 0}),
        occupancy_of(80, (struct block_needs){128, 0, 0}),
        occupancy_of(80, (struct block_needs){UINT32_MAX, UINT32_MAX, UINT32_MAX}),
        occupancy_of(80, (struct block_needs){128, 32, UINT32_MAX}),
    };
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_true(!unknown[i].blocks && !unknown[i].limits && isnan(unknown[i].share));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(occupancy_agrees_with_nvidia_on_every_capability),
        cmocka_unit_test(occupancy_is_unknown_without_the_facts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
