/* The part of NVML that the analyzer uses, since nvml.h may not be installed. A test checks it against that header. */
#pragma once

#ifndef NVML_API_VERSION
typedef enum { NVML_SUCCESS = 0 } nvmlReturn_t;
typedef struct nvmlDevice_st *nvmlDevice_t;

typedef struct {
    unsigned gpu, memory;
} nvmlUtilization_t;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} nvmlMemory_v2_t;
#define nvmlMemory_v2 (unsigned)(sizeof(nvmlMemory_v2_t) | 2u << 24)
#endif

// clang-format off
#define NVML_FUNCTIONS(X)                                                             \
    X(nvmlReturn_t, nvmlInit_v2,                   void)                              \
    X(const char *, nvmlErrorString,               nvmlReturn_t)                      \
    X(nvmlReturn_t, nvmlSystemGetDriverVersion,    char *, unsigned)                  \
    X(nvmlReturn_t, nvmlDeviceGetCount_v2,         unsigned *)                        \
    X(nvmlReturn_t, nvmlDeviceGetHandleByIndex_v2, unsigned, nvmlDevice_t *)          \
    X(nvmlReturn_t, nvmlDeviceGetName,             nvmlDevice_t, char *, unsigned)    \
    X(nvmlReturn_t, nvmlDeviceGetUtilizationRates, nvmlDevice_t, nvmlUtilization_t *) \
    X(nvmlReturn_t, nvmlDeviceGetMemoryInfo_v2,    nvmlDevice_t, nvmlMemory_v2_t *)   \
    X(nvmlReturn_t, nvmlDeviceGetPowerUsage,       nvmlDevice_t, unsigned *)
// clang-format on
