/* The binaries and debug files under the folders given to --symbols, by build id. Names and layout do not matter.
 * A zeroed one is empty. Once filled, it may be shared between threads. */
#pragma once

#include <stdbool.h>

#include "base/strtab.h"

struct symbol_file {
    const char *path;
    int detail; /* enum elf_detail */
};

struct symbol_files {
    struct strtab build_ids;
    ARRAY(struct symbol_file) best; /* by the build id's id */
};

/* Opens every file under a folder, or one file. Returns false if the path itself cannot be read. */
bool symbol_files_add(struct symbol_files *files, const char *path);

/* The path of the file that says most about the binary with this build id, or NULL. Accepts NULL for `files`. */
const char *symbol_files_find(const struct symbol_files *files, const char *build_id);

void symbol_files_free(struct symbol_files *files);
