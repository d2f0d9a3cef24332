/* An untrusted SQLite file, read one table at a time. SQLite is given an image in memory, so it locks, creates and
 * changes nothing, and it runs none of the file's own SQL: no view, trigger, virtual table or generated column.
 *
 * Exports differ in their tables and columns, so a table that is absent has no rows, and a column that is absent is
 * NULL. The first failure is kept and ends all reading, so check once, with database_close. Not thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/numbers.h"

#define DATABASE_MAGIC "SQLite format 3"

struct cell {
    int64_t number;   /* UNKNOWN unless it is an integer */
    const char *text; /* "" unless it is text; good until the next row */
    const char *blob; /* likewise, with a size of 0 unless it is one */
    size_t blob_bytes;
};

struct database;

/* Returns NULL on failure. The path and the error must outlive the database. */
struct database *database_open(const char *path, struct error *err);

/* Returns -1 if anything failed. */
int database_close(struct database *database);

void database_fail(struct database *database, const char *format, ...) __attribute__((format(printf, 2, 3)));

bool database_has_table(struct database *database, const char *table);

/* A loop over a table, in which `row` has a cell for each of the columns named:
 *     database_each(database, "StringIds", row, id, value) { puts(row.value.text); } */
#define database_each(database, table, row, ...) database_each_of(database, table, NULL, 0, row, __VA_ARGS__)

/* The same, over the rows whose `owner` column is a global id in the given process. */
#define database_each_of(database, table, owner, process, row, ...)              \
    database_select(database, table, COLUMN_NAMES(__VA_ARGS__), owner, process); \
    for (struct { struct cell __VA_ARGS__; } row; database_next(database, (struct cell *)&row);)

#define COLUMN_NAMES(...) #__VA_ARGS__

/* A global id is a machine, a process and a thread, with 24 bits for each of the last two. */
static inline int64_t global_process(struct cell id) {
    return id.number == UNKNOWN ? 0 : id.number >> 24;
}

static inline uint32_t global_low_bits(int64_t id) {
    return id & 0xffffff;
}

/* Only the loop macros above call these. */
void database_select(struct database *database, const char *table, const char *columns, const char *owner,
                     int64_t process);
bool database_next(struct database *database, struct cell *cells);
