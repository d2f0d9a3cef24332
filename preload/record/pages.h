/* Allocates zeroed memory with mmap. Pages cost nothing until they are touched, so callers ask for the most they may
 * need. */
#ifndef ZERNEL_RECORD_PAGES_H
#define ZERNEL_RECORD_PAGES_H

#include <stddef.h>

/* NULL on failure. Keeps errno. */
void *pages_reserve(size_t size_bytes);

/* Allocates memory for the calling thread, stores it in the THREAD_LOCAL pointer at `slot`, and returns it. When the
 * thread ends, `on_thread_exit` (if any) is called, the memory is unmapped and the pointer is cleared. */
void *pages_for_thread(void *slot, size_t size_bytes, void (*on_thread_exit)(void *memory));

#endif
