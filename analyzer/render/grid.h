/* A grid is the part of a table that is shown to people, with every cell formatted as printable text. */
#pragma once

#include "report/report.h"

struct grid_column {
    const struct column *column;
    const char **cells;
    int width; /* of the widest cell, or the title */
};

struct grid {
    const char *title;
    struct grid_column *columns;
    size_t column_count, row_count;
    const char *omitted; /* a phrase for the rows beyond the top, if there are any */
};

/* The grid belongs to the arena. It has no columns if there is nothing to show. */
struct grid grid_of(struct arena *arena, const struct table *table, size_t top);

/* Does what text_printable does, but keeps the newlines. */
const char *printable_lines(struct arena *arena, const char *text);

/* Returns whether every cell in the column's first rows is unknown, or an amount of 0. */
bool column_is_empty(const struct table *table, size_t index, size_t rows);

static inline bool column_is_numeric(const struct column *column) {
    return column->type == COLUMN_FIGURE || (column->type > COLUMN_PATH && column->type != COLUMN_BAR);
}
