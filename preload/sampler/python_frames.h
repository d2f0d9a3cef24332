/* Copies another thread's chain of frames. A thread that runs changes it faster than it can be read, so it is read
 * several times, and only the frames on which all readings agree are kept. A call of a few microseconds is therefore
 * charged to the line that makes it. */
#ifndef ZERNEL_SAMPLER_PYTHON_FRAMES_H
#define ZERNEL_SAMPLER_PYTHON_FRAMES_H

#include "../stack/cpython.h"
#include "interpreter.h"

struct frame_copy {
    uintptr_t address, code;
    uint64_t position; /* the frame's field for its instruction */
};

struct frame_chain {
    int depth;
    struct frame_copy frames[CPYTHON_MAX_DEPTH]; /* outermost first */
};

/* Reads the chain once, which is enough if the thread does not run meanwhile. Returns false if it makes no sense. A
 * state that no longer belongs to the thread gives no frames. */
bool frame_chain_read(const struct interpreter *interpreter, const struct python_thread *thread,
                      struct frame_chain *chain);

/* Reads it again until it has held still for a few readings, and drops the inner frames that did not. Returns false if
 * none is left. */
bool frame_chain_confirm(const struct interpreter *interpreter, const struct python_thread *thread,
                         struct frame_chain *chain);

#endif
