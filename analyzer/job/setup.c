#include "job/setup.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/numbers.h"
#include "base/temporary.h"
#include "job/text_file.h"

#define SHIM "libzernel_trace.so"

EMBED(sitecustomize, "analyzer/job/sitecustomize.py");

const char *setup_find_shim(struct arena *arena, struct error *err) {
    /* The last place is for the builds in build/sanitize and the like. */
    static const char *const places[] = {".", "../lib", ".."};
    char folder[PATH_MAX] = "/", shim[PATH_MAX];
    if (realpath("/proc/self/exe", folder))
        *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!realpath(arena_printf(arena, "%s/%s/" SHIM, folder, places[i]), shim))
            continue;
        if (!strpbrk(shim, " :"))
            return arena_strdup(arena, shim);
        error_set(err, "the loader cannot preload from a path with a space or a colon; move %s", shim);
        return NULL;
    }
    error_set(err, "cannot find " SHIM " in %s or %s/../lib; `make install` puts it there", folder, folder);
    return NULL;
}

enum { GPU_USABLE, GPU_NO_DRIVER, GPU_NO_DEVICE, GPU_BROKEN };

static int try_driver(void) {
    enum { NO_DEVICE = 100 }; /* CUDA_ERROR_NO_DEVICE */
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*init)(unsigned flags) = driver ? dlsym(driver, "cuInit") : NULL;
    if (!init)
        return GPU_NO_DRIVER;
    int status = init(0);
    return !status ? GPU_USABLE : status == NO_DEVICE ? GPU_NO_DEVICE : GPU_BROKEN;
}

int setup_check_gpu(struct error *err) {
    pid_t child = fork();
    if (child == 0)
        _exit(try_driver());
    int status = 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (!status)
        return 0;
    return error_set(err, "there is no GPU to run the job on: %s. A trace from another machine needs none",
                     WEXITSTATUS(status) == GPU_NO_DRIVER   ? "NVIDIA's driver (libcuda.so.1) is not installed"
                     : WEXITSTATUS(status) != GPU_NO_DEVICE ? "NVIDIA's driver does not start; see nvidia-smi"
                     : getenv("CUDA_VISIBLE_DEVICES")       ? "CUDA finds no device; see CUDA_VISIBLE_DEVICES"
                                                            : "CUDA finds no device");
}

static void make_parents(struct arena *arena, const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_strndup(arena, path, (size_t)(slash - path)), 0777);
}

const char *setup_make_folder(struct arena *arena, const char *parent, const char *name, struct error *err) {
    if (!parent) {
        parent = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";
        char *folder = mkdtemp(arena_printf(arena, "%s/zernel-XXXXXX", parent));
        if (folder) {
            temporary_add(folder);
            return folder;
        }
    } else {
        parent = *parent ? parent : ".";
        make_parents(arena, arena_printf(arena, "%s/", parent));
        errno = EEXIST;
        for (unsigned number = 1; errno == EEXIST; number++) {
            const char *folder = arena_printf(arena, "%s/%s-%u", parent, name, number);
            if (mkdir(folder, 0777) == 0)
                return folder;
        }
    }
    error_set(err, "cannot make a folder for the trace in %s: %m", parent);
    return NULL;
}

const char *setup_install_hook(struct arena *arena, const char *folder, const char *source, struct error *err) {
    const char *hooks = arena_printf(arena, "%s/" HOOK_FOLDER, folder);
    if (strchr(hooks, ':')) {
        error_set(err, "PYTHONPATH cannot hold a path with a colon; choose another folder than %s", folder);
        return NULL;
    }
    mkdir(hooks, 0777);
    if (text_file_write(arena_printf(arena, "%s/sitecustomize.py", hooks), sitecustomize, false, err) < 0 ||
        text_file_write(arena_printf(arena, "%s/zernel_hook.py", hooks), source, false, err) < 0)
        return NULL;
    return setup_prepend_to_variable(arena, "PYTHONPATH", hooks);
}

const char *setup_prepend_to_variable(struct arena *arena, const char *name, const char *entry) {
    const char *rest = getenv(name) ?: "";
    return arena_printf(arena, "%s=%s%s%s", name, entry, *rest ? ":" : "", rest);
}
