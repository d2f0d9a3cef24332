/* The shared objects in this process. Searching takes the loader's lock. */
#ifndef ZERNEL_RECORD_LIBRARIES_H
#define ZERNEL_RECORD_LIBRARIES_H

#include "common.h"

#include <limits.h>
#include <link.h>

/* Whether the file's name begins with `prefix`, followed by anything but '_'. */
bool library_is_named(const char *path, const char *prefix);

/* Finds the path of the first loaded object whose name matches in that way. */
bool library_find(const char *prefix, char path[PATH_MAX]);

/* Whether the address lies in an object whose name matches in that way. */
bool library_is_at(const void *address, const char *prefix);

/* Whether the function is glibc's own, and not a preload's replacement. */
bool library_is_glibc(const void *function);

/* Each finds a segment of one object, for a callback of dl_iterate_phdr. It returns NULL if there is none. */
const ElfW(Phdr) * library_segment_at(const struct dl_phdr_info *object, uintptr_t address);
const ElfW(Phdr) * library_segment_of_type(const struct dl_phdr_info *object, uint32_t type);

static inline bool library_is_the_shim(uintptr_t code) {
    /* The linker defines these. */
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char __etext[] __attribute__((visibility("hidden")));
    return code >= (uintptr_t)__ehdr_start && code < (uintptr_t)__etext;
}

/* Rises whenever an object is loaded or unloaded. */
uint64_t libraries_generation(void);

/* Rises when dlclose unloads an object, and costs only a load to read. While it is unchanged, code addresses stay
 * valid. */
extern HIDDEN _Atomic uint32_t libraries_unloads;

#endif
