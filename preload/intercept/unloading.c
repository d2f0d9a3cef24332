/* A library is often loaded at the address of one that was unloaded, so an unload must invalidate the cached
 * addresses. */
#include "../record/libraries.h"
#include "glibc_hook.h"
#include "library_target.h"

#include <dlfcn.h>
#include <errno.h>

/* A handle is the object's link map. Most calls only lower a reference count, so dladdr checks whether the object has
 * gone. Unlike dl_iterate_phdr, it takes only a lock that dlclose has just taken. */
GLIBC_HOOK(dlclose);
EXPORT int dlclose(void *handle) {
    const void *inside = ((const struct link_map *)handle)->l_ld;
    int result = REAL(dlclose)(handle), saved_errno = errno;
    Dl_info object;
    if (!dladdr(inside, &object)) {
        libraries_unloads++;
        library_targets_forget_unloaded();
    }
    errno = saved_errno;
    return result;
}
