#include "libraries.h"

#include "lock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

_Atomic uint32_t libraries_unloads;

struct search {
    const char *prefix;
    char *path;
};

/* The underscore excludes names such as libcupti_trace_injection.so, which is a client of libcupti and not a copy of
 * it. */
bool library_is_named(const char *path, const char *prefix) {
    return strncmp(basename(path), prefix, strlen(prefix)) == 0 && basename(path)[strlen(prefix)] != '_';
}

static int match(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    if (!library_is_named(object->dlpi_name, search->prefix))
        return 0;
    snprintf(search->path, PATH_MAX, "%s", object->dlpi_name);
    return 1;
}

bool library_find(const char *prefix, char path[PATH_MAX]) {
    block_forks();
    int found = dl_iterate_phdr(match, &(struct search){prefix, path});
    unblock_forks();
    return found;
}

const ElfW(Phdr) * library_segment_at(const struct dl_phdr_info *object, uintptr_t address) {
    for (const ElfW(Phdr) *header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum; header++)
        if (header->p_type == PT_LOAD && address - object->dlpi_addr - header->p_vaddr < header->p_memsz)
            return header;
    return NULL;
}

const ElfW(Phdr) * library_segment_of_type(const struct dl_phdr_info *object, uint32_t type) {
    for (const ElfW(Phdr) *header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum; header++)
        if (header->p_type == type)
            return header;
    return NULL;
}

/* dladdr takes only the lock that dlsym takes, so a hooked look-up waits for no lock that it would not wait for
 * anyway. */
bool library_is_at(const void *address, const char *prefix) {
    Dl_info object;
    return dladdr(address, &object) && library_is_named(object.dli_fname, prefix);
}

bool library_is_glibc(const void *function) {
    return library_is_at(function, "libc.so") || library_is_at(function, "libc-") ||
           library_is_at(function, "libpthread");
}

static int read_generation(struct dl_phdr_info *object, size_t size, void *generation) {
    (void)size;
    *(uint64_t *)generation = object->dlpi_adds + object->dlpi_subs;
    return 1;
}

uint64_t libraries_generation(void) {
    uint64_t generation = 0;
    block_forks();
    dl_iterate_phdr(read_generation, &generation);
    unblock_forks();
    return generation;
}
