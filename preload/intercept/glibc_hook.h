/* Hooks on glibc's own functions. GLIBC_HOOK(name) goes before the definition, which calls REAL(name).
 *
 * The real functions are looked up at load time, as dlsym takes a lock and a hook may be called in a signal handler or
 * a child of vfork. Only the constructor of a library that is initialised earlier can call a hook before that. */
#ifndef ZERNEL_INTERCEPT_GLIBC_HOOK_H
#define ZERNEL_INTERCEPT_GLIBC_HOOK_H

#include "../record/common.h"

struct glibc_hook {
    const char *symbol;
    void *hook;
    void *_Atomic real; /* NULL until it is looked up, and if this glibc lacks it */
};

#define GLIBC_HOOK(name)                                                \
    static struct glibc_hook hook_##name = {#name, (void *)name, NULL}; \
    __attribute__((used, section("glibc_hooks"))) static struct glibc_hook *const entry_##name = &hook_##name

#define REAL(name) ((__typeof__(&name))glibc_hook_real(&hook_##name))
void *glibc_hook_real(struct glibc_hook *hook);

/* The hook on this function, or NULL. It takes no lock and may run before any constructor. */
const struct glibc_hook *glibc_hook_named(const char *symbol);

#endif
