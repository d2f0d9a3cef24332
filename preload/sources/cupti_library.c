#include "cupti_library.h"

#include "../format/requirements.h"
#include "../record/facts.h"
#include "../record/libraries.h"
#include "../record/process.h"
#include "../record/settings.h"
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct cupti_functions cupti;

static void *open_file(const char *path) {
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Opens the newest libcupti in the folder that the driver can run. */
static void *open_in(int folder_length, const char *folder, const char *below) {
    void *library = NULL;
    for (int major = NEWEST_CUDA_MAJOR; !library && major >= OLDEST_CUDA_MAJOR; major--) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%.*s%slibcupti.so.%d", folder_length, folder, below, major);
        library = major <= driver_major() ? open_file(path) : NULL;
    }
    return library;
}

static void *open_in_toolkit(const char *home) {
    void *library = home ? open_in(PATH_MAX, home, "/lib64/") : NULL;
    return library || !home ? library : open_in(PATH_MAX, home, "/extras/CUPTI/lib64/");
}

/* conda and the CUDA 13 wheels put libcupti in libcudart's folder, while the CUDA 12 wheels have a folder for each. */
static void *open_beside_runtime(void) {
    char runtime[PATH_MAX];
    if (!library_find("libcudart", runtime))
        return NULL;
    int length = basename(runtime) - runtime;
    void *library = open_in(length, runtime, "");
    return library ? library : open_in(length, runtime, "../../cuda_cupti/lib/");
}

/* Looks where pip or conda would have put libcupti, in the environment whose bin/ or lib/ holds this file. */
static void *open_in_environment_of(const char *file) {
    static const char *const PLACES[] = {"lib/python3*/*-packages/nvidia/cu13/lib/",
                                         "lib/python3*/*-packages/nvidia/cuda_cupti/lib/",
                                         "local/lib/python3*/*-packages/nvidia/cu13/lib/",
                                         "local/lib/python3*/*-packages/nvidia/cuda_cupti/lib/", "lib/"};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(PLACES); i++) {
        char *pattern;
        glob_t found = {0};
        if (asprintf(&pattern, "%s/%.*s../%s", *file == '/' ? "" : process.directory, (int)(basename(file) - file),
                     file, PLACES[i]) < 0)
            break;
        if (glob(pattern, 0, NULL, &found) == 0)
            library = open_in(PATH_MAX, found.gl_pathv[0], "");
        globfree(&found);
        free(pattern);
    }
    return library;
}

/* Finds the copy that PyTorch will use, in case PyTorch is imported only after something else has started CUDA. */
static void *open_beside_python(void) {
    /* The path is not resolved, since a virtual environment's python is a link that leads out of the environment. */
    const char *program =
        strchr(program_invocation_name, '/') ? program_invocation_name : (const char *)getauxval(AT_EXECFN);
    return *fact_get("version.python") ? open_in_environment_of(program) : NULL;
}

/* Finds the copy that the `cupti` extra of Zernel's wheel installs. */
static void *open_beside_shim(void) {
    Dl_info shim;
    return dladdr(open_beside_shim, &shim) ? open_in_environment_of(shim.dli_fname) : NULL;
}

/* The job's own copy comes first: whichever is loaded first serves the whole process. */
static void *search(void) {
    char loaded[PATH_MAX];
    void *library = library_find("libcupti", loaded) ? open_file(loaded) : open_beside_runtime();
    if (!library)
        library = open_beside_python();
    if (!library)
        library = open_in_toolkit(settings.cuda_home);
    if (!library)
        library = open_beside_shim();
    if (!library)
        library = open_in(0, "", "");
    return library ? library : open_in_toolkit("/usr/local/cuda");
}

#define NO_DEVICE_TIMES(...) (fact_warn("device_times", "no GPU times: " __VA_ARGS__), false)

bool cupti_library_open(void) {
    void *library = settings.cupti_path ? open_file(settings.cupti_path) : search();
    if (!library && settings.cupti_path)
        return NO_DEVICE_TIMES("ZERNEL_CUPTI does not open: %s", dlerror());
    if (!library)
        return NO_DEVICE_TIMES("libcupti was not found; set ZERNEL_CUPTI to its path, or to off");

#define LOOK_UP(name)                          \
    if (!(cupti.name = dlsym(library, #name))) \
        return NO_DEVICE_TIMES("this libcupti lacks %s", #name);
    CUPTI_FUNCTIONS(LOOK_UP)

    /* The symbol version is checked, since 11.8 has the same API version as 12.1, and the shim would not notice that
     * version's other clients. */
    int major = dlvsym(library, "cuptiSubscribe", "libcupti.so.13")   ? 13
                : dlvsym(library, "cuptiSubscribe", "libcupti.so.12") ? 12
                                                                      : 0;
    if (!major)
        return NO_DEVICE_TIMES("this libcupti is not from CUDA 12.1 to 13.x");
    if (major > driver_major())
        return NO_DEVICE_TIMES("the driver is for CUDA %s, and too old for this libcupti of CUDA %d",
                               fact_get("version.driver"), major);
    CUptiResult result = cupti.cuptiGetVersion(&cupti.version);
    if (result != CUPTI_SUCCESS)
        return NO_DEVICE_TIMES("this libcupti does not work with the driver, which is for CUDA %s: it gave error %d",
                               fact_get("version.driver"), result);
    fact_set("version.cupti", "%u", cupti.version);
    if (cupti.version < CUPTI_12_1 || cupti.version >= CUPTI_14_0)
        return NO_DEVICE_TIMES("this libcupti has API version %u, and is not from CUDA 12.1 to 13.x", cupti.version);
    return true;
}
