/* Writes one table as CSV, either of the report or of events. Unknown values are empty. */
#include "base/text.h"
#include "export/export.h"
#include "export/rows.h"

/* A spreadsheet would run text that begins like a formula, quoted or not. */
static void write_text(FILE *out, const char *text) {
    struct arena arena = {0};
    text = text_printable(&arena, text);
    char first = text[strspn(text, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    for (; *text; putc_unlocked(*text++, out))
        if (*text == '"')
            putc_unlocked('"', out);
    putc_unlocked('"', out);
    arena_free(&arena);
}

/* Writes the header row if `cells` is NULL. */
static void write_row(FILE *out, const struct table *table, const union cell *cells) {
    const char *separator = "";
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!column->key)
            continue;
        fputs(separator, out);
        separator = ",";
        if (!cells)
            fputs(column->key, out);
        else if (!cell_is_known(cells[i], column->type))
            continue;
        else if (column_is_text(column->type))
            write_text(out, cells[i].text);
        else if (column_is_real(column->type))
            fprintf(out, "%.15g", cells[i].real);
        else
            fprintf(out, "%ld", cells[i].number);
    }
    putc_unlocked('\n', out);
}

static void write_event(void *out, enum event_table table, const union cell *cells) {
    write_row(out, &event_tables[table], cells);
}

/* An empty report has every table, so it gives their names. */
static int check_table(const char *key, struct error *err) {
    struct report report = {0};
    report_build(&report, &(struct run_result){0});
    const char *keys = event_tables[0].key;
    for (size_t i = 1; i < EVENT_TABLE_COUNT; i++)
        keys = arena_printf(&report.arena, "%s, %s", keys, event_tables[i].key);
    array_each(table, &report.tables) {
        keys = (*table)->key ? arena_printf(&report.arena, "%s, %s", keys, (*table)->key) : keys;
    }
    int rc = report_table(&report, key) ? 0 : error_set(err, "there is no table '%s'; there are %s", key, keys);
    report_free(&report);
    return rc;
}

static int begin(struct export *export) {
    export->table = export->table ?: "kernels";
    for (size_t table = 0; table < EVENT_TABLE_COUNT; table++) {
        if (strcmp(export->table, event_tables[table].key) != 0)
            continue;
        export->options.optional = row_writer_begin(export->state, write_event, export->out, 1u << table);
        write_row(export->out, &event_tables[table], NULL);
        return 0;
    }
    return check_table(export->table, export->err);
}

static int end(struct export *export) {
    if (export->options.optional.analysis || !export->report) /* a table of events has been written already */
        return 0;
    const struct table *table = report_table(export->report, export->table);
    if (!table)
        return error_set(export->err, "this run has no table '%s'", export->table);
    write_row(export->out, table, NULL);
    for (size_t row = 0; row < table_rows(table); row++)
        write_row(export->out, table, &table->cells.items[row * table->column_count]);
    return 0;
}

const struct exporter csv_exporter = {"csv", .state_size = sizeof(struct row_writer), .begin = begin, .end = end};
