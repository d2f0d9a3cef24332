/* The names behind kernel handles, so that launches have names without CUPTI. Thread-safe. */
#ifndef ZERNEL_INTERCEPT_KERNELS_H
#define ZERNEL_INTERCEPT_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* The name's string id, or 0. The driver is asked about a new handle only if it `is_valid`. A known one takes no lock.
 */
uint32_t kernel_name(void *kernel, bool is_valid);

/* The job has fetched `kernel` from `owner`, a module or a library. */
void kernel_set_name(void *kernel, const void *owner, uint32_t name);

/* Handles are reused. This forgets those of `owner`, and all whose owner is unknown; with NULL, all of them. */
void kernels_invalidate(const void *owner);

#endif
