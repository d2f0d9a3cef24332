/* Hands the driver hooks to callers that use dlsym or cuGetProcAddress. The driver answers each look-up, and the answer
 * is replaced only if it is the very function that a hook wraps. Anything else passes through. */
#ifndef ZERNEL_INTERCEPT_LOOKUP_H
#define ZERNEL_INTERCEPT_LOOKUP_H

#include "../record/common.h"

/* One for each function that the driver exports and the shim hooks. */
struct driver_hook {
    const char *symbol; /* cuMemcpyHtoD_v2_ptds */
    const char *name;   /* cuMemcpyHtoD; this and the next two are cuGetProcAddress's arguments */
    int version;
    bool per_thread;
    /* Each way of finding the function keeps its own real function, since another preload may intercept only one of
     * them. */
    struct route {
        void *wrapper;
        void *_Atomic real;
    } by_dlsym, by_query;
    void *_Atomic linked;
};

void lookup_resolve_linked(void);

/* Returns NULL if there is no driver, which can happen when a caller has only a weak reference to it. */
static inline void *lookup_linked(struct driver_hook *hook) {
    if (UNLIKELY(!LOAD(hook->linked)))
        lookup_resolve_linked();
    return LOAD(hook->linked);
}

/* What to hand out in place of cuGetProcAddress's `answer` for `name`. */
void *lookup_swap(const char *name, void *answer);

/* False in a child that dropped LD_PRELOAD, which still inherits the variable by which NVTX loads the shim. */
bool lookup_is_shim_preloaded(void);

/* lookup_filter gives dlsym.S the answer, or else the next dlsym to ask. It may run before any constructor. */
struct lookup_result {
    void *answer;
    void *next;
};
struct lookup_result lookup_filter(void *handle, const char *symbol, const void *caller);

#endif
