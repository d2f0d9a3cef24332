/* Tells a Python code object from an earlier one at the same address, as after a module is edited and loaded again. The
 * two may differ in only one byte of a line table, so the shim hooks their deallocation instead of comparing them. It
 * takes no locks. */
#ifndef ZERNEL_STACK_CODE_LIFETIMES_H
#define ZERNEL_STACK_CODE_LIFETIMES_H

#include "../record/common.h"

enum { CODE_SLOTS = 1 << 12 };

extern HIDDEN _Atomic uint32_t code_generations[CODE_SLOTS];

/* Call it before caching anything about a code object. The first call permanently wraps the type's tp_dealloc. */
void code_track(const void *code);

static inline size_t code_slot(const void *code) {
    return (uintptr_t)code / 64 % CODE_SLOTS;
}

/* Returns a value that differs for any two tracked code objects. */
static inline uint64_t code_identity(const void *code) {
    return (uintptr_t)code * 0x9E3779B97F4A7C15u + LOAD(code_generations[code_slot(code)]);
}

#endif
