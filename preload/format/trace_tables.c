#include "trace_tables.h"

#define SCHEMA(name, number, row, table_kind, ...) \
    [TRACE_##name] = {.kind = TRACE_KIND_##table_kind, .columns = TRACE_COLUMN_COUNT(struct trace_##row), __VA_ARGS__},
const struct trace_schema trace_schemas[TRACE_TABLE_END] = {TRACE_TABLES(SCHEMA)};

/* A reader needs one column to spare, in case a later version codes the last one as a gap. */
#define CHECK_WIDTH(name, number, row, ...) \
    _Static_assert(TRACE_COLUMN_COUNT(struct trace_##row) < TABLE_MAX_COLUMNS, "struct trace_" #row " is too wide");
TRACE_TABLES(CHECK_WIDTH)

#define COUNT(...) +1
_Static_assert(TRACE_TABLE_END == 1 TRACE_TABLES(COUNT), "tables must be numbered in order from 1");
