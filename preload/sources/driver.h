/* The shim's own queries to the driver. They call the driver's functions and not the hooks, and none waits for the
 * device or disturbs a capture. Only the job's threads call them, and only after driver_open() has succeeded. */
#ifndef ZERNEL_SOURCES_DRIVER_H
#define ZERNEL_SOURCES_DRIVER_H

#include "../format/trace_tables.h"

#include <cuda.h>
#include <stdbool.h>

#if CUDA_VERSION < 13000
#error "The shim is built against CUDA 13's headers, and then serves CUDA 12 too. Run `make setup` to fetch them."
#endif

/* Returns a handle on libcuda, or NULL if the job has not loaded it. The shim never loads it. */
void *driver_library(void);

/* Looks up the driver's functions. It succeeds only once the job has initialised the driver. */
CUresult driver_open(void);

/* Returns the driver's major CUDA version. Unlike the others, this may be called on any thread. */
int driver_major(void);

/* Devices are given as in the trace: the ordinal + 1, or 0 if unknown. */
uint64_t driver_current_device(void);

struct memory_place {
    enum trace_place kind;
    uint64_t device; /* of device memory */
};
struct memory_place driver_place_of(uint64_t address);

uint64_t driver_current_context(void);
bool driver_primary_is_active(CUdevice device);
bool driver_is_capturing(CUstream stream);

/* The bytes in one element of an array; 0 for formats that have no fixed size. */
size_t driver_element_bytes(CUarray array);

/* `kernel` is a CUfunction or a CUkernel. NULL on drivers before 12.3. */
const char *driver_kernel_name(void *kernel);

#endif
