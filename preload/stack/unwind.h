/* The slow path of native stacks. It walks a stack, and records which of its words the walk depended on.
 *
 * libunwind would keep a pipe open in the job, and libgcc's unwinder follows bad pointers. Neither says where it found
 * a return address. This walk reads only what Linux has shown to be readable, and stops where the unwind tables do. */
#ifndef ZERNEL_STACK_UNWIND_H
#define ZERNEL_STACK_UNWIND_H

#include "../record/common.h"

enum { UNWIND_MAX_DEPTH = 128, UNWIND_MAX_SLOTS = 3 * UNWIND_MAX_DEPTH };

/* Sanitizers would object to reading other functions' frames. */
#define READS_RAW_STACK __attribute__((no_sanitize("address", "thread")))

struct registers {
    uintptr_t instruction, stack_pointer, frame_pointer;
};

/* The low half of a word on the stack, which is enough to tell two addresses apart. */
struct stack_slot {
    uint32_t offset; /* in bytes above the stack pointer that the walk began with */
    uint32_t value;
};

struct unwound {
    uint32_t stack;   /* the id of its innermost frame outside the shim, or 0 */
    uint64_t unloads; /* objects unloaded so far; another may lie where one of them was */
    unsigned slot_count;
    struct stack_slot slots[UNWIND_MAX_SLOTS]; /* in the order in which they were read */

    unsigned depth;
    struct {
        uintptr_t address;
        uint32_t module;
    } frames[UNWIND_MAX_DEPTH];
};

/* Returns the calling function's registers. That function must be one that makes calls, and gets a frame pointer. */
static ALWAYS_INLINE struct registers registers_here(void) {
    struct registers here = {.frame_pointer = (uintptr_t)__builtin_frame_address(0)};
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1"
                     : "=&r"(here.instruction), "=r"(here.stack_pointer)
                     : "r"(here.frame_pointer));
#else
    __asm__ volatile("adr %0, .; mov %1, sp"
                     : "=&r"(here.instruction), "=r"(here.stack_pointer)
                     : "r"(here.frame_pointer));
#endif
    return here;
}

/* Whether all memory from the stack pointer up to that word is readable. It makes system calls, and may change
 * errno. */
bool unwind_can_read(uintptr_t stack_pointer, uintptr_t slot);

/* The frame that `start` describes must be one of this thread's, and still be there. May change errno. */
void unwind(struct registers start, struct unwound *result);

#endif
