#include "symbols/native/binary.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "format/trace_tables.h"
#include "symbols/native/elf_file.h"
#include "symbols/native/spans.h"

#define DEBUG_ROOT "/usr/lib/debug"

struct binary {
    Elf *elf, *debug_elf; /* either may be NULL */
    bool indexed;
    code_spans functions; /* the values index `names` */
    ARRAY(const char *) names;
};

static bool has_build_id(Elf *elf, const char *hex) {
    return strcasecmp(elf_file_build_id(elf).hex, hex) == 0;
}

static Elf *open_matching(const char *path, const char *build_id) {
    Elf *elf = elf_file_open(path, NULL);
    if (elf && has_build_id(elf, build_id))
        return elf;
    elf_end(elf);
    return NULL;
}

/* Returns the file with more debug information, and closes the other. */
static Elf *more_detailed(Elf *first, Elf *second) {
    bool first_wins = elf_file_detail(first) >= elf_file_detail(second);
    elf_end(first_wins ? second : first);
    return first_wins ? first : second;
}

/* Looks where GDB does: by build id, and by the name in .gnu_debuglink. */
static Elf *open_debug_file(Elf *elf, const char *path, const char *build_id) {
    static const struct { const char *root, *subfolder; } folders[] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};

    char candidate[PATH_MAX];
    if (strlen(build_id) < 4 || strchr(build_id, '/'))
        return NULL;
    snprintf(candidate, sizeof candidate, DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    Elf *found = open_matching(candidate, build_id);

    GElf_Word checksum;
    const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    int folder_length = (int)(basename(path) - path);
    for (size_t i = 0; link && !found && i < sizeof folders / sizeof *folders; i++) {
        snprintf(candidate, sizeof candidate, "%s%.*s%s%s", folders[i].root, folder_length, path, folders[i].subfolder,
                 link);
        found = strcmp(candidate, path) != 0 ? open_matching(candidate, build_id) : NULL;
    }
    return found;
}

static bool is_same_binary(const struct stat *file, const struct binary_identity *identity) {
    char stamp[64];
    snprintf(stamp, sizeof stamp, TRACE_FILE_STAMP_FORMAT, (intmax_t)file->st_size, (intmax_t)file->st_mtime);
    return timespec_ns(file->st_mtim) <= identity->started_ns &&
           (!identity->stamp || strcmp(identity->stamp, stamp) == 0);
}

struct binary *binary_open(const char *path, const char *build_id, const struct binary_identity *identity,
                           const char *other_path, const char **why) {
    struct stat status;
    Elf *elf = elf_file_open(path, &status);
    *why = elf ? "has changed since it ran" : "cannot be read on this machine";
    if (elf && (!has_build_id(elf, build_id) || (!*build_id && !is_same_binary(&status, identity)))) {
        elf_end(elf);
        elf = NULL;
    }
    Elf *debug_elf =
        more_detailed(open_debug_file(elf, path, build_id), other_path ? open_matching(other_path, build_id) : NULL);
    if (!elf && !debug_elf)
        return NULL;

    struct binary *binary = xcalloc(1, sizeof *binary);
    binary->elf = elf;
    binary->debug_elf = debug_elf;
    return binary;
}

void binary_close(struct binary *binary) {
    if (!binary)
        return;
    elf_end(binary->elf);
    elf_end(binary->debug_elf);
    array_free(&binary->functions);
    array_free(&binary->names);
    free(binary);
}

Elf *binary_debug_elf(const struct binary *binary) {
    return elf_file_detail(binary->debug_elf) > elf_file_detail(binary->elf) ? binary->debug_elf : binary->elf;
}

static void index_symbols(struct binary *binary, Elf *elf) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
                continue;
            spans_add(&binary->functions, symbol.st_value, symbol.st_value + symbol.st_size, binary->names.count);
            array_push(&binary->names, elf_strptr(elf, header.sh_link, symbol.st_name));
        }
    }
}

const char *binary_symbol(struct binary *binary, uint64_t address) {
    if (!binary->indexed) {
        index_symbols(binary, binary->elf);
        index_symbols(binary, binary->debug_elf);
        spans_sort(&binary->functions);
        binary->indexed = true;
    }
    const struct code_span *span = spans_find(&binary->functions, address);
    return span ? binary->names.items[span->value] : NULL;
}
