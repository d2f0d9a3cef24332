/* A run's events as the rows of a few tables, in the report's types, for the formats that hold tables.
 * docs/export.md describes them. */
#pragma once

#include "report/report.h"
#include "run/run.h"

enum event_table { TABLE_CALLS, TABLE_OPS, TABLE_RANGES, TABLE_MEMORY, TABLE_FRAMES, EVENT_TABLE_COUNT };

/* Only their keys and columns are set. */
extern const struct table event_tables[EVENT_TABLE_COUNT];

/* Set the first three fields, and zero the rest. */
struct rows {
    void (*write)(void *user_data, enum event_table table, const union cell *cells);
    void *user_data;
    unsigned wanted; /* a bit for each table */

    struct analysis_context *context;
    int64_t process;
    size_t call_cursor, op_cursor;
};

/* Sets the options' optional analysis. */
void rows_begin(struct rows *rows, struct run_options *options);
