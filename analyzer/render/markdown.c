/* Writes the report as GitHub-flavoured Markdown, for a pull request or a CI summary. */
#include "base/text.h"
#include "render/grid.h"
#include "render/render.h"

/* Names are full of punctuation, and none of it may become markup, a link or a mention. */
static void write_escaped(const char *before, const char *text, const char *after, FILE *out) {
    fputs(before, out);
    for (; *text; text++) {
        if (strchr("\\`*_[]<>|&~$#@", *text))
            fputc('\\', out);
        fputc(*text, out);
    }
    fputs(after, out);
}

static void write_rows(const struct grid *grid, FILE *out) {
    for (size_t i = 0; i < grid->column_count; i++)
        write_escaped("| ", grid->columns[i].column->title, " ", out);
    fputs("|\n", out);
    for (size_t i = 0; i < grid->column_count; i++)
        fputs(column_is_numeric(grid->columns[i].column) ? "|--:" : "|---", out);
    fputs("|\n", out);
    for (size_t row = 0; row < grid->row_count; row++) {
        for (size_t i = 0; i < grid->column_count; i++)
            write_escaped("| ", grid->columns[i].cells[row], " ", out);
        fputs("|\n", out);
    }
}

static void write_record(const struct grid *grid, FILE *out) {
    for (size_t i = 0; i < grid->column_count; i++) {
        write_escaped("- ", grid->columns[i].column->title, ": ", out);
        write_escaped("", grid->columns[i].cells[0], "\n", out);
    }
}

/* An indented block has no fence that its text could close. */
static void write_code(const char *code, FILE *out) {
    fputs("\n      ", out);
    for (; *code; code++)
        fprintf(out, "%c%s", *code, *code == '\n' ? "      " : "");
    fputs("\n\n", out);
}

static void write_cards(const struct grid *grid, FILE *out) {
    for (size_t row = 0; row < grid->row_count; row++) {
        write_escaped(row ? "\n### " : "### ", grid->columns->cells[row], "\n\n", out);
        for (const struct grid_column *column = grid->columns + 1; column < grid->columns + grid->column_count;
             column++) {
            if (*column->cells[row] && column->column->type == COLUMN_CODE) {
                write_code(column->cells[row], out);
            } else if (*column->cells[row]) {
                write_escaped("- ", column->column->title, ": ", out);
                write_escaped("", column->cells[row], "\n", out);
            }
        }
    }
}

static void write_table(struct arena *arena, const struct table *table, size_t top, FILE *out) {
    struct grid grid = grid_of(arena, table, top);
    if (!grid.column_count)
        return;
    write_escaped("\n## ", grid.title, "", out);
    if (grid.omitted)
        fprintf(out, " (%s)", grid.omitted);
    fputs("\n\n", out);
    (table->shape == TABLE_RECORD ? write_record : table->shape == TABLE_CARDS ? write_cards : write_rows)(&grid, out);
    if (table->footnote)
        write_escaped("\n", text_printable(arena, table->footnote), "\n", out);
}

void render_markdown(const struct report *report, const struct render_options *options, FILE *out) {
    struct arena arena = {0};
    fputs("# Zernel report\n\n", out);
    array_each(caution, &report->cautions) {
        write_escaped("> ", text_printable(&arena, *caution), "\n\n", out);
    }
    array_each(sentence, &report->headline) {
        write_escaped("- ", text_printable(&arena, sentence->text), "\n", out);
    }
    array_each(table, &report->tables) {
        write_table(&arena, *table, options->top, out);
    }
    if (report->closing)
        write_escaped("\n", report->closing, "\n", out);
    arena_free(&arena);
}
