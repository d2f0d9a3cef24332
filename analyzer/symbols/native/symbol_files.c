#include "symbols/native/symbol_files.h"

#include <fts.h>

#include "base/alloc.h"
#include "symbols/native/elf_file.h"

static void add_file(struct symbol_files *files, const char *path) {
    Elf *elf = elf_file_open(path, NULL);
    if (!elf)
        return;
    uint32_t id = strtab_id(&files->build_ids, elf_file_build_id(elf).hex);
    struct symbol_file *best = array_at(&files->best, id), file = {.detail = elf_file_detail(elf)};
    if (id && file.detail > best->detail) {
        file.path = arena_strdup(&files->build_ids.arena, path);
        *best = file;
    }
    elf_end(elf);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to files are followed, as .build-id folders are made of them. Links to folders could lead anywhere. */
bool symbol_files_add(struct symbol_files *files, const char *path) {
    if (!*path)
        return false;
    FTS *walk =
        must_have(fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name));
    bool readable = true;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_file(files, entry->fts_path);
        else if (entry->fts_level == FTS_ROOTLEVEL && entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            readable = false;
    }
    fts_close(walk);
    return readable;
}

const char *symbol_files_find(const struct symbol_files *files, const char *build_id) {
    uint32_t id = files ? strtab_find(&files->build_ids, build_id, strlen(build_id)) : 0;
    return id ? files->best.items[id].path : NULL;
}

void symbol_files_free(struct symbol_files *files) {
    strtab_free(&files->build_ids);
    array_free(&files->best);
}
