/* Turns a chunk's content back into the rows of format/trace_tables.h. Sizes and codings are checked here, and what
 * the values mean is left to the caller. Columns that a table lacks read as 0, and extra ones are ignored.
 * Nothing is allocated: rows are decoded a batch at a time, into the table itself. */
#ifndef ZERNEL_FORMAT_TABLE_H
#define ZERNEL_FORMAT_TABLE_H

#include "trace_chunk.h"
#include "trace_tables.h"

enum { TABLE_BATCH_ROWS = 128 }; /* a batch stays in the first-level cache */

struct coded_column {
    const uint8_t *planes;
    uint64_t base; /* for the delta and gap codings, the value that the next row starts from */
    uint8_t coding, width;
};

struct chunk_table {
    enum trace_table type;
    const char *fault; /* once set, says why the chunk is bad, and ends all reading */

    const uint8_t *rest, *end; /* the part of the chunk after this table */
    size_t chunk_rows;
    const uint8_t *text; /* the table's unread text, which ends at `rest` */
    size_t rows, next_row, column_count;
    struct coded_column columns[TABLE_MAX_COLUMNS];
    uint64_t batch[TABLE_BATCH_ROWS * TABLE_MAX_COLUMNS];
    const uint64_t *next, *batch_end;
};

/* Starts before a chunk's first table. The content must outlive the reading. */
void table_start(struct chunk_table *table, const uint8_t *content, size_t size);

/* Moves on to the next table of a type that this version knows. Returns false at the end, or after a fault. */
bool table_next(struct chunk_table *table);

/* Declares `row`, a pointer to each of the table's rows in turn. Stops at a fault. */
#define table_each(type, row, table) for (const type *row; (row = table_row(table, TRACE_COLUMN_COUNT(type)));)

/* The text of the current row, which is not terminated; NULL, after a fault, if the table does not hold that much. */
const char *table_text(struct chunk_table *table, uint64_t size);

/* Records why the chunk is bad, unless an earlier fault is recorded. */
static inline void table_fault(struct chunk_table *table, const char *why) {
    table->fault = table->fault ?: why;
}

bool table_decode_batch(struct chunk_table *table, size_t row_columns);

static inline const void *table_row(struct chunk_table *table, size_t row_columns) {
    if (table->fault || (table->next == table->batch_end && !table_decode_batch(table, row_columns)))
        return NULL;
    const uint64_t *row = table->next;
    table->next += row_columns + 1;
    return row;
}

#endif
