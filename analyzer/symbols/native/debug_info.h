/* What a binary's DWARF says of an address: the function, file and line, and the same for each function that it was
 * inlined into. A compilation unit is indexed when an address first falls in it. Not thread-safe. */
#pragma once

#include <libelf.h>
#include <stdint.h>

/* Strings are "" and the line is 0 where unknown. They last until the debug_info is closed. */
struct source_frame {
    const char *function; /* mangled, or else qualified */
    const char *file;
    uint32_t line;
};

struct debug_info;

/* Returns NULL if the file has no DWARF, and the other two accept that. The file must stay open. */
struct debug_info *debug_info_open(Elf *elf);
void debug_info_close(struct debug_info *info);

/* Gives the frames innermost first, and returns how many: 0 if nothing is known. If there are more than fit, the
 * outermost are kept, since a program's own code is there. */
size_t debug_info_frames(struct debug_info *info, uint64_t address, struct source_frame *frames, size_t capacity);
