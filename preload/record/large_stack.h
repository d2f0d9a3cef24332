/* Runs the shim's slow paths on a large stack. The job's thread may have as little as 16 KiB, or be in a coroutine, and
 * the loader, CUPTI and printf need more than the job's own call would have. */
#ifndef ZERNEL_RECORD_LARGE_STACK_H
#define ZERNEL_RECORD_LARGE_STACK_H

#include <stdbool.h>
#include <stdint.h>

/* Whether the address is in the stack that the calling thread was made with. */
bool thread_stack_contains(uintptr_t address);

/* Calls `run` on this thread: on the thread's own stack if that has room, and else on a temporary one. May change
 * errno. */
void with_large_stack(void (*run)(void *argument), void *argument);

#endif
