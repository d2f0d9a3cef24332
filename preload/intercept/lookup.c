#include "lookup.h"

#include "../record/facts.h"
#include "../record/libraries.h"
#include "../session/session.h"
#include "../sources/driver.h"
#include "glibc_hook.h"
#include "library_target.h"
#include "other_cupti_clients.h"
#include "weak_references.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

DECLARE_SECTION(struct driver_hook, driver_hooks);
#define EACH_HOOK(hook) EACH_IN_SECTION(struct driver_hook, hook, driver_hooks)

typedef void *dlsym_function(void *handle, const char *symbol);

static atomic_bool has_been_used;

/* dlvsym finds glibc's own dlsym, which then finds the next one, since another preload may hook dlsym too. */
RUNS_EARLY static dlsym_function *next_dlsym(void) {
    static dlsym_function *_Atomic next;
    if (!LOAD(next)) {
        dlsym_function *glibc = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        dlsym_function *following = glibc(RTLD_NEXT, "dlsym");
        STORE(next, following ? following : glibc);
    }
    return LOAD(next);
}

static void *driver_function(struct driver_hook *hook) {
    if (!LOAD(hook->by_dlsym.real) && driver_library())
        STORE(hook->by_dlsym.real, next_dlsym()(driver_library(), hook->symbol));
    return LOAD(hook->by_dlsym.real);
}

/* All hooks are resolved at once. dlsym waits for any dlopen in progress, and a later first call may come from a thread
 * that the dlopen is waiting for. */
void lookup_resolve_linked(void) {
    int saved_errno = errno;
    EACH_HOOK(hook) {
        /* The driver is asked first, which also keeps it loaded. RTLD_NEXT misses a driver that was opened with
         * RTLD_LOCAL. */
        void *driver = driver_function(hook), *next = next_dlsym()(RTLD_NEXT, hook->symbol);
        STORE(hook->linked, next ? next : driver);
    }
    has_been_used = true;
    dlerror();
    errno = saved_errno;
}

bool lookup_is_shim_preloaded(void) {
    return library_is_the_shim((uintptr_t)dlsym(dlopen(NULL, RTLD_LAZY), "InitializeInjectionNvtx2"));
}

/* A library opened with RTLD_DEEPBIND, or a preload that does not pass dlsym on, can reach the driver unseen. */
__attribute__((destructor)) static void warn_if_bypassed(void) {
    char path[PATH_MAX];
    if (!session_is_unused() || has_been_used || !library_find("libcuda.so", path) || !lookup_is_shim_preloaded())
        return;
    CUresult state = driver_open();
    if (state == CUDA_SUCCESS || state == CUDA_ERROR_DEINITIALIZED)
        print_warning(
            "nothing was traced: this program reached CUDA past the hooks; put libzernel_trace.so first in LD_PRELOAD, "
            "and do not open CUDA's libraries with RTLD_DEEPBIND");
}

/* CUPTI looks up the driver's functions as any library does, but its calls are not the job's. */
static bool is_the_jobs(const void *caller) {
    return !session_is_opening_here && !library_is_at(caller, "libcupti");
}

/* JAX and CuPy open cuBLAS themselves, and vLLM opens NCCL. */
static void *swap_library(void *handle, const char *symbol) {
    void *answer = next_dlsym()(handle, symbol);
    return answer ? library_swap(symbol, answer) : NULL;
}

static void *swap_symbol(void *handle, const char *symbol, const void *caller) {
    if (strncmp(symbol, "cublas", strlen("cublas")) == 0)
        return swap_library(handle, symbol);
    if (strncmp(symbol, "nccl", strlen("nccl")) == 0)
        return library_is_the_shim((uintptr_t)caller) ? NULL : swap_library(handle, symbol);
    other_cupti_clients_note_lookup(symbol, caller);
    EACH_HOOK(hook) {
        if (strcmp(hook->symbol, symbol) != 0)
            continue;
        /* The caller's own look-up comes last, so that dlerror reports on it. */
        bool is_hooked =
            is_the_jobs(caller) && driver_function(hook) && next_dlsym()(handle, symbol) == hook->by_dlsym.real;
        has_been_used |= is_hooked;
        return is_hooked ? hook->by_dlsym.wrapper : NULL;
    }
    return NULL;
}

/* ctypes.CDLL("libc.so.6") looks functions up in glibc directly, which would bypass the hooks. */
static void *swap_glibc(void *handle, const char *symbol) {
    const struct glibc_hook *hook = glibc_hook_named(symbol);
    return hook && library_is_glibc(hook->real) && next_dlsym()(handle, symbol) == hook->real ? hook->hook : NULL;
}

static void *filter(void *handle, const char *symbol, bool is_nvidias, const void *caller) {
    int saved_errno = errno;
    if (handle != RTLD_DEFAULT)
        weak_references_clear(handle);
    void *answer = is_nvidias ? swap_symbol(handle, symbol, caller) : swap_glibc(handle, symbol);
    errno = saved_errno;
    return answer;
}

/* A caller that asks for RTLD_NEXT is another interposer behind a hook, so its calls have been recorded already. */
RUNS_EARLY struct lookup_result lookup_filter(void *handle, const char *symbol, const void *caller) {
    bool is_nvidias = symbol && ((symbol[0] == 'c' && symbol[1] == 'u') || (symbol[0] == 'n' && symbol[1] == 'c'));
    bool may_be_hooked = symbol && handle != RTLD_NEXT && (handle != RTLD_DEFAULT || is_nvidias);
    return (struct lookup_result){may_be_hooked ? filter(handle, symbol, is_nvidias, caller) : NULL, next_dlsym()};
}

/* Today's drivers answer with their exported functions, but do not promise to. So this asks the driver which function
 * it gives for the hook's version. */
static bool is_answer_for(const struct driver_hook *hook, void *answer) {
    PFN_cuGetProcAddress_v12000 ask = next_dlsym()(driver_library(), "cuGetProcAddress_v2");
    cuuint64_t flags =
        hook->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    void *expected = NULL;
    return ask && ask(hook->name, &expected, hook->version, flags, NULL) == CUDA_SUCCESS && expected == answer;
}

static struct driver_hook *hook_for(const char *name, void *answer, bool *is_known_name) {
    EACH_HOOK(hook) {
        if (strcmp(hook->name, name) == 0 && (*is_known_name = true) && driver_function(hook) == answer)
            return hook;
    }
    EACH_HOOK(hook) {
        if (*is_known_name && strcmp(hook->name, name) == 0 && LOAD(hook->by_dlsym.real) && is_answer_for(hook, answer))
            return hook;
    }
    return NULL;
}

void *lookup_swap(const char *name, void *answer) {
    int saved_errno = errno;
    bool is_known_name = false;
    struct driver_hook *hook = hook_for(name, answer, &is_known_name);
    if (is_known_name && !hook) {
        char key[128];
        snprintf(key, sizeof key, "note.unhooked.%s", name);
        fact_set(key, "the driver handed out a form of %s that this version of Zernel does not hook", name);
    }
    if (is_known_name)
        dlerror();
    errno = saved_errno;
    /* A different second answer for one function comes from a preload that has wrapped the first, which is the hook
     * already. */
    void *first = NULL;
    bool is_ours = hook && (atomic_compare_exchange_strong(&hook->by_query.real, &first, answer) || first == answer);
    return is_ours ? hook->by_query.wrapper : answer;
}
