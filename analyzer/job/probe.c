/* The smallest job that uses a GPU. probe.py does the same in Python. */
#include "job/diagnostics.h"

#include <dlfcn.h>

/* CUdevice and CUresult are ints, and 0 is success. */
#define CALL(name, parameters, ...)                                            \
    do {                                                                       \
        int(*function) parameters = dlsym(driver, #name);                      \
        if (!function)                                                         \
            return error_set(err, "NVIDIA's driver lacks " #name);             \
        int status = function(__VA_ARGS__);                                    \
        if (status)                                                            \
            return error_set(err, #name " failed with CUDA error %d", status); \
    } while (0)

int probe_run(struct error *err) {
    enum { BYTES = 1 << 20 };
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *context = NULL;
    uint64_t memory = 0;
    if (!driver)
        return error_set(err, "NVIDIA's driver (libcuda.so.1) is not installed");
    CALL(cuInit, (unsigned), 0);
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuMemAlloc_v2, (uint64_t *, size_t), &memory, BYTES);
    CALL(cuMemsetD8_v2, (uint64_t, unsigned char, size_t), memory, 0, BYTES);
    CALL(cuCtxSynchronize, (void));
    return 0;
}
