/* The names of the errors that a launch can return. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CUDA_NOT_READY = 600 }; /* a query's answer, and no failure */

/* As the runtime or the driver names it, whichever the function belongs to; NULL if it is none that is listed. */
const char *cuda_error_name(const char *function, int32_t status);

/* Whether it is left by an earlier kernel's fault, after which every call in the context fails. */
bool cuda_error_is_sticky(int32_t status);
