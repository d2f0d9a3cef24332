/* Writes a database with the tables of the events and of the report. Kernel names are long, so text is stored once, in
 * `strings`. The table `_NAME` holds ids in place of text, and the view `NAME` looks them up. */
#include <sqlite3.h>

#include "base/text.h"
#include "export/export.h"
#include "export/rows.h"

struct writer {
    sqlite3 *db;
    int status; /* the first failure */
    struct row_writer rows;
    struct strtab strings;
    sqlite3_stmt *inserts[EVENT_TABLE_COUNT];
};

static void check(struct writer *writer, int status) {
    writer->status = writer->status ?: status == SQLITE_DONE ? SQLITE_OK : status;
}

static void execute(struct writer *writer, const char *sql) {
    check(writer, sqlite3_exec(writer->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct writer *writer, const char *sql) {
    sqlite3_stmt *statement = NULL;
    check(writer, sqlite3_prepare_v2(writer->db, sql, -1, &statement, NULL));
    return statement;
}

static void insert(struct writer *writer, sqlite3_stmt *statement) {
    check(writer, writer->status ?: sqlite3_step(statement));
    sqlite3_reset(statement);
}

/* Returns the statement that inserts a row. Only our own keys go into SQL; a trace's text is always bound. */
static sqlite3_stmt *create_table(struct writer *writer, const struct table *table) {
    struct arena arena = {0};
    const char *stored = NULL, *shown = NULL, *placeholders = NULL;
    for (const struct column *column = table->columns; column < table->columns + table->column_count; column++) {
        const char *key = column->key;
        if (!key)
            continue;
        text_append(&arena, &stored, ", ", "\"%s\" %s", key, column_is_real(column->type) ? "REAL" : "INTEGER");
        if (column_is_text(column->type))
            text_append(&arena, &shown, ", ", "(SELECT text FROM strings WHERE id = t.\"%s\") AS \"%s\"", key, key);
        else
            text_append(&arena, &shown, ", ", "\"%s\"", key);
        text_append(&arena, &placeholders, ", ", "?");
    }
    execute(writer, arena_printf(&arena, "CREATE TABLE \"_%s\" (%s)", table->key, stored));
    execute(writer,
            arena_printf(&arena, "CREATE VIEW \"%s\" AS SELECT %s FROM \"_%s\" t", table->key, shown, table->key));
    sqlite3_stmt *statement =
        prepare(writer, arena_printf(&arena, "INSERT INTO \"_%s\" VALUES (%s)", table->key, placeholders));
    arena_free(&arena);
    return statement;
}

static void write_row(struct writer *writer, sqlite3_stmt *statement, const struct table *table,
                      const union cell *cells) {
    int parameter = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        enum column_type type = table->columns[i].type;
        if (!table->columns[i].key)
            continue;
        if (!cell_is_known(cells[i], type))
            sqlite3_bind_null(statement, ++parameter);
        else if (column_is_real(type))
            sqlite3_bind_double(statement, ++parameter, cells[i].real);
        else
            sqlite3_bind_int64(statement, ++parameter,
                               column_is_text(type) ? strtab_id(&writer->strings, cells[i].text) : cells[i].number);
    }
    insert(writer, statement);
}

static void write_event(void *user_data, enum event_table table, const union cell *cells) {
    struct writer *writer = user_data;
    write_row(writer, writer->inserts[table], &event_tables[table], cells);
}

static void write_report(struct writer *writer, const struct report *report) {
    array_each(table, &report->tables) {
        if (!(*table)->key)
            continue;
        sqlite3_stmt *statement = create_table(writer, *table);
        for (size_t row = 0; row < table_rows(*table); row++)
            write_row(writer, statement, *table, &(*table)->cells.items[row * (*table)->column_count]);
        sqlite3_finalize(statement);
    }
    static const struct column text = {"text", .type = COLUMN_TEXT};
    static const struct table cautions = {"cautions", .columns = &text, .column_count = 1};
    sqlite3_stmt *statement = create_table(writer, &cautions);
    array_each(caution, &report->cautions) {
        write_row(writer, statement, &cautions, &TEXT(*caution));
    }
    sqlite3_finalize(statement);
}

static void write_strings(struct writer *writer) {
    sqlite3_stmt *statement = prepare(writer, "INSERT INTO strings VALUES (?, ?)");
    for (uint32_t id = 0; id <= writer->strings.texts.count; id++) {
        sqlite3_bind_int64(statement, 1, id);
        sqlite3_bind_text(statement, 2, text_valid(&writer->strings.arena, strtab_text(&writer->strings, id)), -1,
                          SQLITE_STATIC);
        insert(writer, statement);
    }
    sqlite3_finalize(statement);
}

static int begin(struct export *export) {
    if (!export->path)
        return error_set(export->err, "a database must be a regular file");
    struct writer *writer = export->state;
    check(writer, sqlite3_open_v2(export->path, &writer->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    execute(writer, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA user_version = 1; BEGIN;"
                    "CREATE TABLE strings (id INTEGER PRIMARY KEY, text TEXT)");
    for (size_t table = 0; table < EVENT_TABLE_COUNT; table++)
        writer->inserts[table] = create_table(writer, &event_tables[table]);
    export->options.optional = row_writer_begin(&writer->rows, write_event, writer, ~0u);
    return 0;
}

static int end(struct export *export) {
    struct writer *writer = export->state;
    if (export->report) {
        write_report(writer, export->report);
        write_strings(writer);
        execute(writer, "CREATE INDEX frames_by_id ON _frames (process, id); COMMIT");
    }
    for (size_t table = 0; table < EVENT_TABLE_COUNT; table++)
        sqlite3_finalize(writer->inserts[table]);
    check(writer, sqlite3_close(writer->db));
    strtab_free(&writer->strings);
    if (export->report && writer->status)
        return error_set(export->err, "cannot write the database: %s", sqlite3_errstr(writer->status));
    return 0;
}

const struct exporter sqlite_exporter = {"sqlite", "trace.sqlite", sizeof(struct writer), .begin = begin, .end = end};
