/* Driver hooks: loading code, and learning kernels' names. */
#include "driver_hook.h"

#include "../record/intern.h"
#include "../session/session.h"
#include "kernels.h"

#define LOAD_HOOK(name, version, params, args) DRIVER_HOOK(name, , version, MODULE_LOAD, 0, params, args, )
#define JIT_PARAMS \
    CUjit_option *jit, void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values, unsigned count
#define JIT_ARGS jit, jit_values, jit_count, options, values, count

#define NAMING_HOOK(name, version, params, args, ...) \
    UNRECORDED_HOOK(name, , version, params, args, if (session_is_open()) kernel_set_name(__VA_ARGS__))

/* clang-format off */
LOAD_HOOK(cuModuleLoad, 2000, (CUmodule *module, const char *path), (module, path))
LOAD_HOOK(cuModuleLoadData, 2000, (CUmodule *module, const void *image), (module, image))
LOAD_HOOK(cuModuleLoadFatBinary, 2000, (CUmodule *module, const void *image), (module, image))
LOAD_HOOK(cuModuleLoadDataEx, 2010, (CUmodule *module, const void *image, unsigned count, CUjit_option *jit, void **values),
    (module, image, count, jit, values))
LOAD_HOOK(cuLibraryLoadData, 12000, (CUlibrary *library, const void *image, JIT_PARAMS), (library, image, JIT_ARGS))
LOAD_HOOK(cuLibraryLoadFromFile, 12000, (CUlibrary *library, const char *path, JIT_PARAMS), (library, path, JIT_ARGS))

DRIVER_HOOK(cuModuleUnload, , 2000, MODULE_UNLOAD, 0, (CUmodule module), (module), if (call->ok) kernels_invalidate(module))
DRIVER_HOOK(cuLibraryUnload, , 12000, MODULE_UNLOAD, 0, (CUlibrary library), (library), if (call->ok) kernels_invalidate(library))

NAMING_HOOK(cuModuleGetFunction, 2000, (CUfunction *function, CUmodule module, const char *name), (function, module, name),
    *function, module, string_intern(name))
NAMING_HOOK(cuLibraryGetKernel, 12000, (CUkernel *kernel, CUlibrary library, const char *name), (kernel, library, name),
    *kernel, library, string_intern(name))
NAMING_HOOK(cuKernelGetFunction, 12000, (CUfunction *function, CUkernel kernel), (function, kernel),
    *function, NULL, kernel_name(kernel, false))
/* clang-format on */
