/* Zeroed memory straight from the kernel. Pages cost nothing until touched, so callers ask for their limit. */
#ifndef ZERNEL_RECORD_PAGES_H
#define ZERNEL_RECORD_PAGES_H

#include <stddef.h>

/* NULL on failure. Keeps errno. */
void *pages_reserve(size_t size_bytes);

/* Fills the calling thread's THREAD_LOCAL pointer `slot`, and returns it. When the thread ends, `on_thread_exit` (if
 * any) sees the memory, which is then unmapped, and the slot is emptied. */
void *pages_for_thread(void *slot, size_t size_bytes, void (*on_thread_exit)(void *memory));

#endif
