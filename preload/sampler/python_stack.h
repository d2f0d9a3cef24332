/* Reads another thread's Python stack, and gives it the frame id that the hooks give the same functions and lines.
 *
 * What a frame's code and instruction mean is cached. Python reuses addresses, so an entry is compared with the code's
 * contents: at every use at first, then ever more rarely, and always at an address that has been seen to change. */
#ifndef ZERNEL_SAMPLER_PYTHON_STACK_H
#define ZERNEL_SAMPLER_PYTHON_STACK_H

#include "interpreter.h"

struct sampled_stack {
    uint32_t id;
    bool has_frames;
    bool is_in_finalizer;   /* it is within a __del__ method or a weakref.finalize */
    uint64_t position;      /* a hash of its innermost code and instruction */
    uintptr_t thread_frame; /* the frame that holds its threading.Thread, or 0 */
};

/* A reading is these three steps: copy the frames, look up their code, and check that it was theirs. The first and the
 * last return false if the stack was torn. `is_still` says that the thread has not run since before the first. */
bool python_stack_copy(const struct interpreter *interpreter, const struct python_thread *thread);
void python_stack_look_up(const struct interpreter *interpreter);
bool python_stack_check(const struct interpreter *interpreter, const struct python_thread *thread, bool is_still);

/* Interns the stack that was just read, unless Python stacks are turned off. If samples have used their part of the
 * tables, its inner frames are left out. */
struct sampled_stack python_stack_accept(bool is_urgent);

/* Interns the name of the threading.Thread in a stack's `thread_frame`. Returns 0 if it cannot be read. */
uint32_t python_thread_name(const struct interpreter *interpreter, uintptr_t thread_frame);

#endif
