/* Tells a Python code object from an earlier one at the same address, as after a module is edited and loaded again.
 * Their contents can differ in one byte of a line table, so the shim is told of each one's end instead. No locks. */
#ifndef ZERNEL_STACK_CODE_LIFETIMES_H
#define ZERNEL_STACK_CODE_LIFETIMES_H

#include "../record/common.h"

enum { CODE_SLOTS = 1 << 12 };

extern HIDDEN _Atomic uint32_t code_generations[CODE_SLOTS];

/* Something about this code object is being remembered. The first call puts a function of ours in front of the type's
 * tp_dealloc, for good. */
void code_track(const void *code);

static inline size_t code_slot(const void *code) {
    return (uintptr_t)code / 64 % CODE_SLOTS;
}

/* Differs for any two watched code objects. */
static inline uint64_t code_identity(const void *code) {
    return (uintptr_t)code * 0x9E3779B97F4A7C15u + LOAD(code_generations[code_slot(code)]);
}

#endif
