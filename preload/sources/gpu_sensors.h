/* Reads the GPUs through NVML. Any call in it may be slow or never return, so one thread of the shim's own makes them
 * all, and keeps only forks waiting meanwhile. Why there are no samples is the note `nvml`. */
#ifndef ZERNEL_SOURCES_GPU_SENSORS_H
#define ZERNEL_SOURCES_GPU_SENSORS_H

#include <stdbool.h>
#include <stdint.h>

/* Loads NVML and starts it. It is never shut down, as the job may be using it too. */
bool gpu_sensors_open(void);

/* Queues a sample of each GPU on which the process has allocated, or of its only one. */
void gpu_sensors_sample(int64_t period_ns);

#endif
