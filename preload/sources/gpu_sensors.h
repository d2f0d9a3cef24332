/* Reads the GPUs' sensors through NVML. Only the thread of nvml_source.c calls this. If there are no samples, the fact
 * `note.nvml` says why. */
#ifndef ZERNEL_SOURCES_GPU_SENSORS_H
#define ZERNEL_SOURCES_GPU_SENSORS_H

#include <stdbool.h>
#include <stdint.h>

/* Loads NVML and starts it. It is never shut down, as the job may be using it too. */
bool gpu_sensors_open(void);

/* Queues a sample of each GPU on which the process has allocated, or of its only one. */
void gpu_sensors_sample(int64_t period_ns);

#endif
