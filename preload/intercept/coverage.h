/* CUPTI's view of the driver calls that put work on a device. It gives each hooked call its correlation id, and
 * reveals the calls that no hook saw, which are recorded as missed. */
#ifndef ZERNEL_INTERCEPT_COVERAGE_H
#define ZERNEL_INTERCEPT_COVERAGE_H

#include <cupti.h>
#include <stdbool.h>

/* By the driver function's name, with or without suffixes. */
bool coverage_is_work(const char *function);

void CUPTIAPI coverage_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

#endif
