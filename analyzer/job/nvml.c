#include "job/nvml.h"

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>

#include "base/numbers.h"
#include "job/nvml_api.h"

#define DECLARE(type, name, ...) type (*name)(__VA_ARGS__);
#define LOOK_UP(type, name, ...) nvml.name = dlsym(library, #name);
#define CALL_SUCCEEDS(function, ...) (nvml.function && nvml.function(__VA_ARGS__) == NVML_SUCCESS)

static struct { NVML_FUNCTIONS(DECLARE) } nvml;

int nvml_open(struct error *err) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (library) {
        NVML_FUNCTIONS(LOOK_UP)
    }
    if (!nvml.nvmlInit_v2 || !nvml.nvmlErrorString)
        return error_set(err, "NVIDIA's driver (libnvidia-ml.so.1) is not installed");
    nvmlReturn_t status = nvml.nvmlInit_v2();
    if (status != NVML_SUCCESS)
        return error_set(err, "NVML does not start: %s", nvml.nvmlErrorString(status));
    unsigned count;
    return CALL_SUCCEEDS(nvmlDeviceGetCount_v2, &count) && count ? (int)count : error_set(err, "NVML finds no device");
}

const char *nvml_name(struct arena *arena, int index) {
    nvmlDevice_t device;
    char name[96];
    bool is_known = CALL_SUCCEEDS(nvmlDeviceGetHandleByIndex_v2, (unsigned)index, &device) &&
                    CALL_SUCCEEDS(nvmlDeviceGetName, device, name, sizeof name);
    return is_known ? arena_strdup(arena, name) : NULL;
}

struct nvml_reading nvml_read(int index) {
    struct nvml_reading reading = {NAN, NAN, UNKNOWN, UNKNOWN};
    nvmlDevice_t device;
    nvmlUtilization_t percent;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2}; /* version 1 counts what the driver reserves as used */
    unsigned milliwatts;
    if (!CALL_SUCCEEDS(nvmlDeviceGetHandleByIndex_v2, (unsigned)index, &device))
        return reading;
    if (CALL_SUCCEEDS(nvmlDeviceGetUtilizationRates, device, &percent))
        reading.utilization = percent.gpu / 100.0;
    if (CALL_SUCCEEDS(nvmlDeviceGetPowerUsage, device, &milliwatts))
        reading.power_w = milliwatts / 1000.0;
    if (CALL_SUCCEEDS(nvmlDeviceGetMemoryInfo_v2, device, &memory)) {
        reading.used_bytes = (int64_t)memory.used;
        reading.total_bytes = (int64_t)memory.total;
    }
    return reading;
}

const char *nvml_driver_version(struct arena *arena) {
    struct error ignored;
    char version[80];
    bool is_known = nvml_open(&ignored) > 0 && CALL_SUCCEEDS(nvmlSystemGetDriverVersion, version, sizeof version);
    return is_known ? arena_strdup(arena, version) : NULL;
}
