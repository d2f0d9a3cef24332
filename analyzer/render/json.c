/* Writes the report for programs, with every row, full names, raw values, and null for what is unknown. */
#include "base/json_writer.h"
#include "render/render.h"

enum { SCHEMA = 1 };

static void write_list(struct json_writer *json, const char *key, const char *list) {
    json_begin_array(json, key);
    for (const char *name = strchr(list, 0) + 1; *name; name = strchr(name, 0) + 1)
        json_write_string(json, NULL, name);
    json_end_array(json);
}

static void write_cell(struct json_writer *json, const char *key, union cell cell, enum column_type type) {
    if (!cell_is_known(cell, type))
        json_write_null(json, key);
    else if (type == COLUMN_LIST)
        write_list(json, key, cell.text);
    else if (column_is_text(type))
        json_write_string(json, key, cell.text);
    else if (type == COLUMN_FLAG)
        json_write_bool(json, key, cell.number != 0);
    else if (!column_is_real(type))
        json_write_integer(json, key, cell.number);
    else
        json_write_number(json, key, type == COLUMN_RATE || type == COLUMN_FLOP_RATE ? "%.0f" : "%.6f", cell.real);
}

static void write_row(struct json_writer *json, const char *key, const struct table *table, size_t row) {
    json_begin_object(json, key);
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].key)
            write_cell(json, table->columns[i].key, table_cell(table, row, i), table->columns[i].type);
    }
    json_end_object(json);
}

static void write_table(struct json_writer *json, const struct table *table) {
    if (table->is_unknown) {
        json_write_null(json, table->key);
    } else if (table->shape == TABLE_RECORD) {
        write_row(json, table->key, table, 0);
    } else {
        json_begin_array(json, table->key);
        for (size_t row = 0; row < table_rows(table); row++)
            write_row(json, NULL, table, row);
        json_end_array(json);
    }
}

void render_json(const struct report *report, const struct render_options *options __attribute__((unused)), FILE *out) {
    struct json_writer *json = json_writer_new(out, true);
    json_begin_object(json, NULL);
    json_write_integer(json, "schema", SCHEMA);
    json_write_bool(json, "simulated", report->simulated);
    json_begin_array(json, "cautions");
    array_each(caution, &report->cautions) {
        json_write_string(json, NULL, *caution);
    }
    json_end_array(json);
    json_begin_array(json, "headline");
    array_each(sentence, &report->headline) {
        json_write_string(json, NULL, sentence->text);
    }
    json_end_array(json);
    array_each(table, &report->tables) {
        if ((*table)->key)
            write_table(json, *table);
    }
    json_end_object(json);
    json_writer_free(json);
}
