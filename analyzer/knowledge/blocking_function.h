/* What a thread is doing while it is inside a function that can block, as far as the function's name alone tells. Both
 * give STATE_UNKNOWN for any other name. They compare with every known name, so cache the result or ask seldom. */
#pragma once

#include "model/stack_sample.h"

/* For the name of one of torch.profiler's Python events, such as "<built-in function sleep>". */
enum thread_state state_in_python_builtin(const char *name);

/* For a function of the C library. */
enum thread_state state_in_os_call(const char *name);
