/* Reads CPython's frames without its headers or the GIL. A thread may read its own frames, since neither they nor their
 * code can change while it is inside a call. */
#ifndef ZERNEL_STACK_CPYTHON_H
#define ZERNEL_STACK_CPYTHON_H

#include "../record/intern.h"

#include <stdbool.h>

enum { CPYTHON_MAX_DEPTH = 256, CPYTHON_MAX_TEXT_BYTES = 4096 };

struct python_frame {
    const char *code;
    int offset; /* of the current instruction, in bytes */
};

/* Finds the interpreter, if there is one, and records its version. Returns whether its frames can be read. */
bool cpython_open(void);

/* The minor version, such as 11, or 0 if frames cannot be read. */
unsigned cpython_minor(void);

/* Records a note if the job has sub-interpreters whose frames cannot be read. */
void cpython_note_other_interpreters(void);

/* Extends `hash` with the code and position of the calling thread's innermost frames. Returns false if it has none.
 * Fast. */
bool cpython_hash(uint64_t *hash);

/* Lists the same frames, innermost first, except those that a traceback would leave out. */
int cpython_walk(struct python_frame *frames, int capacity);

/* Whether this is one of the functions in which PyTorch waits for its autograd threads. */
bool cpython_is_backward(const struct python_frame *frame);

/* Whether this thread holds the GIL while other Python threads exist. */
bool cpython_may_block_others_on_gil(void);

/* Interns the function's and the file's names, and finds the line. Slow. */
struct frame cpython_describe(const struct python_frame *frame);

#endif
