/* Opens ELF files whose paths came from a trace or a folder's listing, and says what they are good for. */
#pragma once

#include <libelf.h>
#include <sys/stat.h>

/* Returns NULL unless the path is a regular ELF file. It is mapped, and holds no descriptor. Release with elf_end.
 * `file` may be NULL. */
Elf *elf_file_open(const char *path, struct stat *file);

/* In lower case, and "" if there is none. */
struct build_id {
    char hex[2 * 64 + 1];
};

struct build_id elf_file_build_id(Elf *elf);

enum elf_detail { ELF_ABSENT, ELF_STRIPPED, ELF_HAS_SYMBOLS, ELF_HAS_DWARF };

/* Accepts NULL. */
enum elf_detail elf_file_detail(Elf *elf);
