/* Decodes a copy of a code object's line table, in any of CPython's three formats. It gives what PyCode_Addr2Line does,
 * and stays within the copy whatever that holds. */
#ifndef ZERNEL_SAMPLER_LINE_TABLE_H
#define ZERNEL_SAMPLER_LINE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line_table {
    const uint8_t *at, *end;
    int first_line;
};

struct source_line {
    uint32_t number;
    bool is_own; /* otherwise the compiler gave the instruction no line, and this is that of an earlier one */
};

/* `offset` is in bytes. Returns false if the table ends before it. */
bool line_table_find(unsigned python_minor, struct line_table table, int offset, struct source_line *line);

#endif
