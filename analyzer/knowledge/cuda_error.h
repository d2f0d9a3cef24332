/* The names of the errors that a launch can return. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CUDA_NOT_READY = 600 }; /* a query's answer, and no failure */

/* The runtime's or the driver's name for the error, whichever the function belongs to; NULL if it is not listed. */
const char *cuda_error_name(const char *function, int32_t status);

/* Whether it is left by an earlier kernel's fault, after which every call in the context fails. */
bool cuda_error_is_sticky(int32_t status);
