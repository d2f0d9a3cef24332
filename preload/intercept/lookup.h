/* How callers get the driver hooks. The driver answers each look-up, by dlsym or cuGetProcAddress, and the answer is
 * swapped only if it is the very function that a hook stands for. Anything else passes through. */
#ifndef ZERNEL_INTERCEPT_LOOKUP_H
#define ZERNEL_INTERCEPT_LOOKUP_H

#include "../record/common.h"

/* One for each function that the driver exports and the shim hooks. */
struct driver_hook {
    const char *symbol; /* cuMemcpyHtoD_v2_ptds */
    const char *name;   /* cuMemcpyHtoD, which with the next two is what to ask cuGetProcAddress for */
    int version;
    bool per_thread;
    /* Each route keeps the function that it would have led to, since another preload may be on one and not the rest. */
    struct route {
        void *wrapper;
        void *_Atomic real;
    } by_dlsym, by_query;
    void *_Atomic linked;
};

void lookup_resolve_linked(void);

/* NULL if there is no driver, which a weak reference can lead to. */
static inline void *lookup_linked(struct driver_hook *hook) {
    if (UNLIKELY(!LOAD(hook->linked)))
        lookup_resolve_linked();
    return LOAD(hook->linked);
}

/* What to hand out in place of cuGetProcAddress's `answer` for `name`. */
void *lookup_swap(const char *name, void *answer);

/* False in a child that dropped LD_PRELOAD, which still inherits the variable by which NVTX loads the shim. */
bool lookup_is_shim_preloaded(void);

/* For dlsym.S: the answer, or else the function to pass the question to. It may run before any constructor. */
struct lookup_result {
    void *answer;
    void *next;
};
struct lookup_result lookup_filter(void *handle, const char *symbol, const void *caller);

#endif
