#include "report/view.h"

#include "base/alloc.h"
#include "report/sections.h"

/* This is a list of distinct words, separated by spaces. */
struct choices {
    struct arena *arena;
    const char *words;
};

static void add_choice(struct choices *choices, const char *word, size_t length) {
    if (!text_is_among(word, length, choices->words))
        choices->words =
            arena_printf(choices->arena, "%s%s%.*s", choices->words, *choices->words ? " " : "", (int)length, word);
}

static bool table_matches(const struct table *table, const char *names) {
    return name_is_among(table->section, names) || name_is_among(table->key, names);
}

static bool is_visible(const struct table *table) {
    return table->title && table->cells.count;
}

static bool has_section(const struct report *report, const char *name, bool must_be_visible) {
    return array_find(table, &report->tables,
                      table_matches(*table, name) && (!must_be_visible || is_visible(*table))) ||
           name_is_among(name, "headline all");
}

static int no_such_section(struct report *report, const char *name, struct error *err) {
    struct choices sections = {&report->arena, "all headline"};
    array_each(table, &report->tables) {
        add_choice(&sections, (*table)->section, strlen((*table)->section));
    }
    return error_set(err, "there is no section '%s'; choose from: %s", name, sections.words);
}

void report_name_hidden_sections(struct report *report) {
    struct choices hidden = {&report->arena, ""};
    array_each(entry, &report->tables) {
        const struct table *table = *entry;
        if (table->on_request && is_visible(table))
            add_choice(&hidden, table->key ?: table->section, strlen(table->key ?: table->section));
    }
    report->closing =
        report_printf(report, "For more: --section all%s%s", *hidden.words ? ", or any of: " : "", hidden.words);
}

void report_filter_tables(struct report *report, const char *names, bool keeps_named) {
    array_each(table, &report->tables) {
        if (table_matches(*table, names) != keeps_named)
            array_free(&(*table)->cells);
    }
    array_keep_if(table, &report->tables, table_matches(*table, names) == keeps_named);
}

int report_keep_sections(struct report *report, const char *names, struct error *err) {
    struct choices wanted = {&report->arena, "selection"}, empty = {&report->arena, ""};
    for (char *rest = arena_strdup(&report->arena, names), *name; (name = strsep(&rest, ","));) {
        if (!has_section(report, name, false))
            return no_such_section(report, name, err);
        add_choice(&wanted, name, strlen(name));
        if (!has_section(report, name, true))
            add_choice(&empty, name, strlen(name));
    }
    if (*empty.words)
        report->closing = report_printf(report, "This trace has nothing to show for: %s", empty.words);

    bool all = name_is_among("all", wanted.words);
    if (!all)
        report_filter_tables(report, wanted.words, true);
    array_each(table, &report->tables) {
        (*table)->requested = true;
    }
    if (!all && !name_is_among("headline", wanted.words))
        report->headline.count = 0;
    return 0;
}

static size_t length_without_unit(const char *key) {
    const char *unit = strrchr(key, '_');
    return unit && name_is_among(unit, "_ns _bytes") ? (size_t)(unit - key) : strlen(key);
}

struct order {
    const struct table *table;
    size_t column;
};

static int compare_cells(union cell a, union cell b, enum column_type type) {
    if (!cell_is_known(a, type) || !cell_is_known(b, type))
        return COMPARE(cell_is_known(b, type), cell_is_known(a, type));
    if (column_is_text(type))
        return strcmp(a.text, b.text);
    return type == COLUMN_ID       ? COMPARE(a.number, b.number)
           : !column_is_real(type) ? COMPARE(b.number, a.number)
                                   : COMPARE(b.real, a.real);
}

static int compare_rows(const void *left, const void *right, void *user_data) {
    const struct order *order = user_data;
    size_t a = *(const size_t *)left, b = *(const size_t *)right, column = order->column;
    return compare_cells(table_cell(order->table, a, column), table_cell(order->table, b, column),
                         order->table->columns[column].type)
               ?: COMPARE(a, b);
}

static void sort_table(struct table *table, size_t column) {
    size_t count = table_rows(table), width = table->column_count, *rows = xcalloc(count + 1, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = i;
    qsort_r(rows, count, sizeof *rows, compare_rows, &(struct order){table, column});

    union cell *sorted = xcalloc(table->cells.capacity + 1, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        memcpy(sorted + i * width, table->cells.items + rows[i] * width, width * sizeof *sorted);
    free(table->cells.items);
    free(rows);
    table->cells.items = sorted;
    table->sorted_by = &table->columns[column];
}

int report_sort(struct report *report, const char *key, struct error *err) {
    struct choices keys = {&report->arena, ""};
    bool found = false;
    array_each(entry, &report->tables) {
        struct table *table = *entry;
        for (size_t i = 0; table->shape == TABLE_RANKING && i < table->column_count; i++) {
            const struct column *column = &table->columns[i];
            if (!column->key)
                continue;
            size_t length = length_without_unit(column->key);
            if (column->title)
                add_choice(&keys, column->key, length);
            if (strcmp(column->key, key) == 0 || (strlen(key) == length && strncmp(column->key, key, length) == 0)) {
                sort_table(table, i);
                found = true;
                break;
            }
        }
    }
    if (found)
        return 0;
    if (!*keys.words)
        return error_set(err, "--sort needs a section that is a ranking, such as kernels");
    return error_set(err, "no ranking has a column '%s'; choose from: %s", key, keys.words);
}
