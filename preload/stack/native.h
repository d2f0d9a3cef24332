/* The native stack behind a call, as a frame id, mostly without unwinding.
 *
 * A call site is unwound once, and the words of the stack that the walk read are kept. If a later call from the same
 * depth finds the same words there, the walk would give the same stack; checking takes one load for each frame. Which
 * site to check first is predicted from the one before, as jobs repeat themselves. Unwinding has a time budget, and a
 * call beyond it gets no native stack and is counted. */
#ifndef ZERNEL_STACK_NATIVE_H
#define ZERNEL_STACK_NATIVE_H

#include "../record/common.h"

extern HIDDEN atomic_bool native_stacks_enabled;

void native_stacks_start(void);

/* Call it in a child that was forked after the start, since a thread that the child lacks may hold the loader's
 * lock. */
void native_stacks_disable_after_fork(void);

uint32_t native_stack_find(uint64_t hint);

/* `hint` is anything that helps to tell call sites apart. Returns 0 if there is no stack. */
static inline uint32_t native_stack(uint64_t hint) {
    return LOAD(native_stacks_enabled) ? native_stack_find(hint) : 0;
}

#endif
