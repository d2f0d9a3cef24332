#include "large_stack.h"

#include "common.h"
#include "pages.h"
#include "process.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { NEEDED_BYTES = 256 << 10, SPARE_BYTES = 4 * NEEDED_BYTES };

struct spare_stack {
    char bytes[SPARE_BYTES];
    ucontext_t caller, callee;
};

/* Returns the bytes of the thread's stack that lie below an address, or 0 for an address outside that stack. */
static size_t bytes_below(uintptr_t address) {
    static THREAD_LOCAL void *start;
    static THREAD_LOCAL size_t size_bytes;
    pthread_attr_t attributes;
    if (!start && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size_bytes);
        pthread_attr_destroy(&attributes);
    }
    return address - (uintptr_t)start < size_bytes ? address - (uintptr_t)start : 0;
}

bool thread_stack_contains(uintptr_t address) {
    return bytes_below(address);
}

/* The stack is switched only when necessary, since garbage collectors and sanitizers expect a thread to keep its
 * own. */
void with_large_stack(void (*run)(void *argument), void *argument) {
    bool is_short = !process.is_sandboxed && bytes_below((uintptr_t)__builtin_frame_address(0)) < NEEDED_BYTES;
    struct spare_stack *spare = is_short ? pages_reserve(sizeof *spare) : NULL;
    if (!spare) {
        run(argument);
        return;
    }
    getcontext(&spare->callee);
    spare->callee.uc_stack = (stack_t){.ss_sp = spare->bytes, .ss_size = sizeof spare->bytes};
    spare->callee.uc_link = &spare->caller;
    /* glibc passes whole pointers here, although POSIX promises only an int. */
    makecontext(&spare->callee, (void (*)(void))run, 1, argument);
    swapcontext(&spare->caller, &spare->callee);
    munmap(spare, sizeof *spare);
}
