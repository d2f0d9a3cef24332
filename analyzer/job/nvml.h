/* This machine's GPUs as NVML, which is loaded at run time, reads them. They are numbered as by nvidia-smi, whatever
 * CUDA_VISIBLE_DEVICES says. Not thread-safe. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Each is NAN or UNKNOWN where the GPU does not say. */
struct nvml_reading {
    double utilization, power_w;
    int64_t used_bytes, total_bytes;
};

/* Returns how many GPUs there are, which is at least one, or fails. */
int nvml_open(struct error *err);

/* Call these after nvml_open. The name may be NULL. */
const char *nvml_name(struct arena *arena, int index);
struct nvml_reading nvml_read(int index);

/* Returns NULL if the version is not known. */
const char *nvml_driver_version(struct arena *arena);
