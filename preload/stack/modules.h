/* Caches the loaded objects that stacks have passed through. Hold the loader's lock (see lock.h) around all but
 * the last of these. */
#ifndef ZERNEL_STACK_MODULES_H
#define ZERNEL_STACK_MODULES_H

#include "eh_frame.h"

struct module {
    struct span code;
    uintptr_t bias;
    struct eh_frame tables;
    uint32_t id; /* in the trace */
};

/* Call it before a walk. It clears the cache if any object has been unloaded, and returns how many have been so far. */
uint64_t modules_refresh(void);

/* NULL for an address in no object's code. The result lasts until the next call. */
const struct module *module_at(uintptr_t address);

/* Returns the id of the object at an address, or 0. It waits for glibc's lock without holding the shim's. */
uint32_t module_identify(uintptr_t address, uintptr_t *bias);

#endif
