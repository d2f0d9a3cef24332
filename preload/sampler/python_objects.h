/* Copies Python's strings, bytes and attributes out of a target. An object may be freed while it is read, so each
 * function checks its type and its size, and returns false if they are not as they should be. */
#ifndef ZERNEL_SAMPLER_PYTHON_OBJECTS_H
#define ZERNEL_SAMPLER_PYTHON_OBJECTS_H

#include "../record/buffer.h"
#include "../stack/cpython.h"
#include "interpreter.h"

struct python_text {
    size_t length;
    char bytes[CPYTHON_MAX_TEXT_BYTES + 1]; /* UTF-8, with a NUL after it */
};

bool python_read_str(const struct interpreter *interpreter, uintptr_t object, struct python_text *text);
bool python_read_bytes(const struct interpreter *interpreter, uintptr_t object, struct buffer *bytes);

/* Returns an attribute that an instance holds itself, or 0. */
uintptr_t python_find_attribute(const struct interpreter *interpreter, uintptr_t object, const char *name);

#endif
