/* Maps kernel handles to names, so that launches have names without CUPTI. Thread-safe. */
#ifndef ZERNEL_INTERCEPT_KERNELS_H
#define ZERNEL_INTERCEPT_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the name's string id, or 0. The driver is asked about a new handle only if `is_valid`. A known handle takes
 * no lock. */
uint32_t kernel_name(void *kernel, bool is_valid);

/* The job has fetched `kernel` from `owner`, a module or a library. */
void kernel_set_name(void *kernel, const void *owner, uint32_t name);

/* The driver reuses handles, so this invalidates the names of `owner`'s kernels and of those whose owner is unknown.
 * With NULL it invalidates all names. */
void kernels_invalidate(const void *owner);

#endif
