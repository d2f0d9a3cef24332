/* An executable or library on disk, with its separate debug file if this machine has one. Only local files are looked
 * at: libdwfl's own search can ask a debuginfod server, so this does without it. Files are mapped, and hold no
 * descriptor. Addresses are the ELF file's own. Not thread-safe. */
#pragma once

#include <libelf.h>
#include <stdint.h>

struct binary;

/* Identifies a binary that has no build id. */
struct binary_identity {
    int64_t started_ns; /* of the process, which the file must be older than */
    const char *stamp;  /* see TRACE_FILE_STAMP_FORMAT; NULL if the trace has none */
};

/* Returns NULL, and a phrase that says why, unless the file has the given build id, which is in hex. `other_path` is
 * NULL, or names another copy or a debug file. */
struct binary *binary_open(const char *path, const char *build_id, const struct binary_identity *identity,
                           const char *other_path, const char **why);

/* Accepts NULL. */
void binary_close(struct binary *binary);

/* The file that has the DWARF, if any has. */
Elf *binary_debug_elf(const struct binary *binary);

/* The symbol of the function around an address, or NULL. */
const char *binary_symbol(struct binary *binary, uint64_t address);
