#include "other_cupti_clients.h"

#include "../record/libraries.h"
#include "../sources/cupti_source.h"
#include "library_target.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* None takes more than four arguments, all of them pointers or integers, so one signature passes them all on. */
#define IN_BOTH(X)                            \
    X(cuptiSubscribe)                         \
    X(cuptiActivityEnable)                    \
    X(cuptiActivityEnableAndDump)             \
    X(cuptiActivityEnableContext)             \
    X(cuptiActivityRegisterCallbacks)         \
    X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiActivitySetAttribute)              \
    X(cuptiFinalize)
#define SINCE_13(X) X(cuptiSubscribe_v2) X(cuptiActivityEnable_v2) X(cuptiActivityRegisterCallbacks_v2)

/* The shim's own look-ups, and CUPTI's calls to itself, do not come from another client. */
static void yield_to(const void *caller, const char *function) {
    int saved_errno = errno;
    Dl_info library;
    if (!library_is_the_shim((uintptr_t)caller) && !library_is_at(caller, "libcupti"))
        cupti_source_yield(dladdr(caller, &library) ? basename(library.dli_fname) : "the job", function);
    errno = saved_errno;
}

static CUptiResult yield_and_call(struct library_target *target, const void *caller, void *a, void *b, void *c,
                                  void *d) {
    yield_to(caller, target->symbol);
    CUptiResult (*real)(void *, void *, void *, void *) = library_target_find(target, caller);
    return real ? real(a, b, c, d) : CUPTI_ERROR_NOT_INITIALIZED;
}

#define HOOK(symbol, major)                                                                         \
    LIBRARY_TARGET(target_##major##_##symbol, symbol, "libcupti", major);                           \
    EXPORT CUptiResult export_##major##_##symbol(void *a, void *b, void *c, void *d) {              \
        return yield_and_call(&target_##major##_##symbol, __builtin_return_address(0), a, b, c, d); \
    }                                                                                               \
    __asm__(".symver export_" #major "_" #symbol ", " #symbol "@libcupti.so." #major);
#define HOOK_12(symbol) HOOK(symbol, 12)
#define HOOK_13(symbol) HOOK(symbol, 13)
IN_BOTH(HOOK_12)
IN_BOTH(HOOK_13)
SINCE_13(HOOK_13)

void other_cupti_clients_note_lookup(const char *symbol, const void *caller) {
#define NAME(symbol) #symbol,
    static const char *const FUNCTIONS[] = {IN_BOTH(NAME) SINCE_13(NAME)};
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        if (strcmp(symbol, FUNCTIONS[i]) == 0)
            yield_to(caller, FUNCTIONS[i]);
}
