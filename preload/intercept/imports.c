#include "imports.h"

#include "../record/libraries.h"
#include "../record/lock.h"
#include "relocations.h"

/* Each library's functions begin with the four letters after its "lib": cuda, cubl, cupt and nccl. */
enum { PREFIX_START = 3, PREFIX_LETTERS = 4 };

struct scan {
    const char *library, *symbol;
    struct loaded_objects objects;
};

static int list_object(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct scan *scan = argument;
    struct loaded_object object = {strdup(info->dlpi_name), .start = UINTPTR_MAX,
                                   .is_copy = library_is_named(info->dlpi_name, scan->library)};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        object.start = start < object.start ? start : object.start;
        object.end = start + segment->p_memsz;
    }
    object.opened_path = object.path;
    if (!object.path || !buffer_append(&scan->objects.rows, &object, sizeof object))
        free(object.path);
    return 0;
}

static void note_import(struct scan *scan, struct loaded_object *object, const char *name, const void *slot) {
    if (strncmp(name + strspn(name, "_"), scan->library + PREFIX_START, PREFIX_LETTERS) != 0)
        return;
    object->uses_library = true;
    object->uses_symbol |= strcmp(name, scan->symbol) == 0;
    const void *function;
    memcpy(&function, slot, sizeof function);
    /* A slot that is bound lazily points into its own object until the first call. */
    const struct loaded_object *holder = object->bound_to ? NULL : imports_object_at(&scan->objects, function);
    if (holder && holder != object && holder->is_copy)
        object->bound_to = (uintptr_t)function;
}

/* A dependency is loaded by the same dlopen as the first object that needs it, and is listed after that object. */
static void note_dependency(struct scan *scan, const struct loaded_object *dependent, const char *name) {
    EACH_OBJECT(object, &scan->objects) {
        if (strcmp(basename(object->path), basename(name)) != 0)
            continue;
        if (object > dependent && object->opened_path == object->path)
            object->opened_path = dependent->opened_path;
        return;
    }
}

static int read_imports(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct scan *scan = argument;
    const ElfW(Phdr) *segment = library_segment_of_type(info, PT_DYNAMIC);
    struct dynamic_section section = {info->dlpi_addr,
                                      segment ? (const void *)(info->dlpi_addr + segment->p_vaddr) : NULL};
    struct loaded_object *object = (struct loaded_object *)imports_object_at(&scan->objects, section.entries);
    if (!segment || !object || library_is_the_shim(object->start))
        return 0;
    const ElfW(Sym) *symbols = dynamic_table(section, DT_SYMTAB);
    const char *names = dynamic_table(section, DT_STRTAB);
    for (const ElfW(Dyn) *entry = section.entries; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED)
            note_dependency(scan, object, names + entry->d_un.d_val);
    const struct relocations tables[] = {relocations_of_calls(section), relocations_of_addresses(section)};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const ElfW(Rela) *row = tables[i].first; row < tables[i].end; row++)
            note_import(scan, object, names + symbols[ELF64_R_SYM(row->r_info)].st_name,
                        (const void *)(info->dlpi_addr + row->r_offset));
    return 0;
}

struct loaded_objects imports_read(const char *library, const char *symbol) {
    struct scan scan = {.library = library, .symbol = symbol};
    lock_loader();
    dl_iterate_phdr(list_object, &scan);
    dl_iterate_phdr(read_imports, &scan);
    unlock_loader();
    return scan.objects;
}

const struct loaded_object *imports_object_at(const struct loaded_objects *objects, const void *address) {
    EACH_OBJECT(object, objects) {
        if ((uintptr_t)address >= object->start && (uintptr_t)address < object->end)
            return object;
    }
    return NULL;
}

void imports_free(struct loaded_objects *objects) {
    EACH_OBJECT(object, objects) {
        free(object->path);
    }
    free(objects->rows.bytes);
}
