#include "table.h"

#include <string.h>
#include <sys/param.h>

/* Constant columns take no room, so a few bytes could otherwise claim billions of rows. */
enum { MAX_CHUNK_ROWS = 16 * TRACE_MAX_TABLE_ROWS };

void table_start(struct chunk_table *table, const uint8_t *content, size_t size) {
    table->fault = NULL;
    table->rest = content;
    table->end = content + size;
    table->chunk_rows = 0;
}

/* Returns the next `size` bytes before `end`, or NULL. */
static const uint8_t *take(const uint8_t **at, const uint8_t *end, uint64_t size) {
    if (size > (uint64_t)(end - *at))
        return NULL;
    *at += size;
    return *at - size;
}

static const char *read_columns(struct chunk_table *table, const uint8_t *at, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct trace_column_header header;
        const uint8_t *bytes = take(&at, table->rest, sizeof header);
        if (!bytes)
            return "a table is too short for its columns";
        memcpy(&header, bytes, sizeof header);
        if (header.coding > TRACE_CODING_GAP || header.width > sizeof(uint64_t))
            return "a column has an unknown coding or width";
        if (!(bytes = take(&at, table->rest, header.width * table->rows)))
            return "a table is too short for its rows";
        if (i < TABLE_MAX_COLUMNS)
            table->columns[i] = (struct coded_column){bytes, header.base, header.coding, header.width};
    }
    table->column_count = MIN(count, (size_t)TABLE_MAX_COLUMNS);
    for (size_t i = 1; i < table->column_count; i++)
        if (table->columns[i - 1].coding == TRACE_CODING_GAP && table->columns[i].coding == TRACE_CODING_GAP)
            return "one gap column follows another";
    table->text = at;
    return NULL;
}

bool table_next(struct chunk_table *table) {
    while (!table->fault && table->rest < table->end) {
        struct trace_table_header header = {0};
        const uint8_t *start = table->rest;
        memcpy(&header, start, MIN(sizeof header, (size_t)(table->end - start)));
        if (header.size_bytes < sizeof header || !take(&table->rest, table->end, header.size_bytes)) {
            table->fault = "a table does not fit in it";
        } else if (header.type >= TRACE_STRINGS && header.type < TRACE_TABLE_END) {
            table->type = header.type;
            table->rows = header.rows;
            table->next_row = 0;
            table->next = table->batch_end = table->batch;
            table->chunk_rows += header.rows;
            table->fault = header.rows > TRACE_MAX_TABLE_ROWS || table->chunk_rows > MAX_CHUNK_ROWS
                               ? "it has too many rows"
                               : read_columns(table, start + sizeof header, header.columns);
            return !table->fault;
        }
    }
    return false;
}

const char *table_text(struct chunk_table *table, uint64_t size) {
    const uint8_t *text = take(&table->text, table->rest, size);
    if (!text)
        table_fault(table, "a table is too short for its texts");
    return (const char *)text;
}

static inline uint64_t cell_at(const uint8_t *lowest, size_t width, size_t plane_bytes) {
    uint64_t cell = 0;
#pragma GCC unroll 3
    for (size_t plane = 0; plane < width; plane++)
        cell |= (uint64_t)lowest[plane * plane_bytes] << 8 * plane;
    return cell;
}

/* Inlined with a constant width, the loop over planes unrolls. */
__attribute__((always_inline)) static inline void decode_cells(struct coded_column *column, size_t width,
                                                               size_t plane_bytes, size_t count, uint64_t *values,
                                                               size_t stride) {
    const uint8_t *cells = column->planes;
    uint64_t base = column->base;
    if (column->coding == TRACE_CODING_PLAIN) {
        for (size_t i = 0; i < count; i++)
            values[i * stride] = base + cell_at(cells + i, width, plane_bytes);
        return;
    }
    bool is_gap = column->coding == TRACE_CODING_GAP;
    for (size_t i = 0; i < count; i++) {
        values[i * stride] = base += trace_unzigzag(cell_at(cells + i, width, plane_bytes));
        if (is_gap)
            base += values[i * stride + 1];
    }
    column->base = base;
}

/* Writes `count` values, `stride` apart. A column with the gap coding needs the next column to be decoded already. */
static void decode_column(struct coded_column *column, size_t plane_bytes, size_t count, uint64_t *values,
                          size_t stride) {
    if (column->width == 1)
        decode_cells(column, 1, plane_bytes, count, values, stride);
    else if (column->width == 2)
        decode_cells(column, 2, plane_bytes, count, values, stride);
    else if (column->width == 3)
        decode_cells(column, 3, plane_bytes, count, values, stride);
    else
        decode_cells(column, column->width, plane_bytes, count, values, stride);
    if (column->width)
        column->planes += count;
}

bool table_decode_batch(struct chunk_table *table, size_t row_columns) {
    size_t count = MIN(table->rows - table->next_row, (size_t)TABLE_BATCH_ROWS);
    size_t columns = MIN(table->column_count, row_columns + 1);
    if (count == 0)
        return false;
    if (table->next_row == 0)
        memset(table->batch, 0, count * (row_columns + 1) * sizeof *table->batch);

    /* The last column is decoded first, since a gap depends on the column after it. Each row has a spare cell, in case
     * a later version codes our last column as a gap. */
    for (size_t i = columns; i-- > 0;) {
        struct coded_column *column = &table->columns[i];
        bool unchanged = table->next_row > 0 && column->width == 0 && column->coding != TRACE_CODING_GAP;
        if (!unchanged && (i < row_columns || column->coding != TRACE_CODING_GAP))
            decode_column(column, table->rows, count, table->batch + i, row_columns + 1);
    }
    table->next_row += count;
    table->next = table->batch;
    table->batch_end = table->batch + count * (row_columns + 1);
    return true;
}
