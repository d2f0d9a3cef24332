#include "modules.h"

#include "../record/facts.h"
#include "../record/intern.h"
#include "../record/libraries.h"
#include "../record/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_MODULES = 256 };

static struct {
    struct module modules[MAX_MODULES];
    int count;
    uint64_t unloads;
} seen;

static uint32_t intern_build_id(const struct dl_phdr_info *object) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_NOTE)
            continue;
        size_t mask = (segment->p_align == 8 ? 8 : 4) - 1;
        const char *notes = (const char *)(object->dlpi_addr + segment->p_vaddr);
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t content = (at + sizeof *note + note->n_namesz + mask) & ~mask;
            if (note->n_type == NT_GNU_BUILD_ID && content + note->n_descsz <= segment->p_memsz &&
                note->n_namesz == sizeof "GNU" && memcmp(note + 1, "GNU", sizeof "GNU") == 0)
                return string_intern_hex(notes + content, note->n_descsz);
            at = (content + note->n_descsz + mask) & ~mask;
        }
    }
    return 0;
}

/* With no build id, this is how the analyzer tells the binary from another at the same path. */
static void describe_file(const char *path) {
    struct stat status;
    char *key;
    if (stat(path, &status) != 0 || asprintf(&key, "binary.%s", path) < 0)
        return;
    fact_set(key, TRACE_FILE_STAMP_FORMAT, (intmax_t)status.st_size, (intmax_t)status.st_mtime);
    free(key);
}

static struct trace_module describe_module(const struct dl_phdr_info *object) {
    char *path = realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", NULL);
    if (!path && !*object->dlpi_name) /* the main thread has ended */
        path = realpath("/proc/thread-self/exe", NULL);
    struct trace_module module = {1, string_intern(path ? path : object->dlpi_name), intern_build_id(object)};
    if (path && !module.build_id)
        describe_file(path);
    free(path);
    return module;
}

/* A file keeps its id however often it is loaded. */
static uint32_t module_id(struct trace_module module) {
    for (const struct persistent_row *row = persistent_row_next(NULL); row; row = persistent_row_next(row)) {
        const struct trace_module *known = (const struct trace_module *)row->cells;
        if (row->table == TRACE_MODULES && known->path == module.path && known->build_id == module.build_id)
            return known->id;
        module.id += row->table == TRACE_MODULES;
    }
    persistent_row_add(TRACE_MODULES, &module, sizeof module);
    return module.id;
}

static struct span span_of(const struct dl_phdr_info *object, const ElfW(Phdr) * segment) {
    uintptr_t start = segment ? object->dlpi_addr + segment->p_vaddr : 0;
    return (struct span){start, segment ? start + segment->p_memsz : 0};
}

static struct eh_frame find_tables(const struct dl_phdr_info *object) {
    struct span header = span_of(object, library_segment_of_type(object, PT_GNU_EH_FRAME));
    return (struct eh_frame){header, span_of(object, library_segment_at(object, eh_frame_address(header)))};
}

static int add_if_holding(struct dl_phdr_info *object, size_t size, void *address) {
    (void)size;
    const ElfW(Phdr) *segment = library_segment_at(object, (uintptr_t)address);
    if (!segment || !(segment->p_flags & PF_X))
        return 0;
    seen.count %= MAX_MODULES;
    seen.modules[seen.count++] = (struct module){span_of(object, segment), object->dlpi_addr, find_tables(object),
                                                 module_id(describe_module(object))};
    return 1;
}

const struct module *module_at(uintptr_t address) {
    for (int i = 0; i < seen.count; i++)
        if (address >= seen.modules[i].code.start && address < seen.modules[i].code.end)
            return &seen.modules[i];
    return dl_iterate_phdr(add_if_holding, (void *)address) ? &seen.modules[seen.count - 1] : NULL;
}

struct search {
    uintptr_t address, bias;
    struct trace_module module;
};

static int describe_if_holding(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    if (!library_segment_at(object, search->address))
        return 0;
    search->bias = object->dlpi_addr;
    search->module = describe_module(object);
    return 1;
}

uint32_t module_identify(uintptr_t address, uintptr_t *bias) {
    struct search search = {.address = address};
    block_forks();
    bool is_found = dl_iterate_phdr(describe_if_holding, &search);
    unblock_forks();
    lock_loader();
    uint32_t id = is_found ? module_id(search.module) : 0;
    unlock_loader();
    *bias = search.bias;
    return id;
}

static int forget_if_unloaded(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    if (object->dlpi_subs != seen.unloads)
        seen.count = 0;
    seen.unloads = object->dlpi_subs;
    return 1;
}

uint64_t modules_refresh(void) {
    dl_iterate_phdr(forget_if_unloaded, NULL);
    return seen.unloads;
}
