/* The callback through which CUPTI reports the driver calls that put work on a device. It gives each hooked call its
 * correlation id, and records the calls that no hook saw as missed. */
#ifndef ZERNEL_INTERCEPT_COVERAGE_H
#define ZERNEL_INTERCEPT_COVERAGE_H

#include <cupti.h>
#include <stdbool.h>

/* Whether the driver function of this name, with or without suffixes, puts work on a device. */
bool coverage_is_work(const char *function);

void CUPTIAPI coverage_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

#endif
