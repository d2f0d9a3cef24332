#include "line_table.h"

/* In 3.9, each pair of bytes gives the distance to the next instruction that changes the line, and that change. */
static bool find_in_lnotab(struct line_table table, int offset, struct source_line *line) {
    for (; table.at + 1 < table.end && (offset -= table.at[0]) >= 0; table.at += 2)
        line->number += (int8_t)table.at[1];
    return true;
}

/* In 3.10, each pair gives the length of a range of instructions, and the change of line at its start. */
static bool find_in_ranges(struct line_table table, int offset, struct source_line *line) {
    for (; table.at + 1 < table.end; table.at += 2) {
        int8_t change = (int8_t)table.at[1];
        line->is_own = change != INT8_MIN;
        line->number += line->is_own ? change : 0;
        if ((offset -= table.at[0]) < 0)
            return true;
    }
    return false;
}

/* Each byte holds six bits, lowest first, and a bit that says whether more follow. The lowest bit is the sign. */
static uint32_t signed_varint(const uint8_t *at, const uint8_t *end) {
    uint32_t value = 0;
    for (int shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11, only the first byte of an entry has its top bit set. It holds the entry's form and its length in
 * instructions. */
static bool find_in_locations(struct line_table table, int offset, struct source_line *line) {
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15, INSTRUCTION_BYTES = 2 };
    for (; table.at < table.end; table.at++) {
        if (!(*table.at & 128))
            continue;
        unsigned form = *table.at >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            line->number += signed_varint(table.at + 1, table.end);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line->number += form - ONE_LINE;
        line->is_own = form != NO_LOCATION;
        if ((offset -= ((*table.at & 7) + 1) * INSTRUCTION_BYTES) < 0)
            return true;
    }
    return false;
}

bool line_table_find(unsigned python_minor, struct line_table table, int offset, struct source_line *line) {
    *line = (struct source_line){table.first_line, true};
    if (offset < 0) /* the frame has not begun */
        return true;
    return (python_minor == 9    ? find_in_lnotab
            : python_minor == 10 ? find_in_ranges
                                 : find_in_locations)(table, offset, line);
}
