/* Writes the report for a terminal. No line is wider than the terminal: prose is wrapped, and a table first has its
 * drawings scaled down, then its expendable columns dropped, and then its names truncated. */
#include "base/text.h"

#include "render/code.h"
#include "render/grid.h"
#include "render/render.h"

enum {
    INDENT = 2,
    GAP = 2,
    RECORD_GAP = 6,
    WANTED_NAME = 36, /* Columns are dropped to give the last one up to this width. */
    SHORT_NAME = 12,  /* Other names are then truncated, down to this width, to give the last one as much. */
    MIN_DRAWING = 14,
    WIDE_TERMINAL = 80, /* In a narrower terminal, code is indented less. */
    MIN_NAME = 8,
    MAX_INNER_NAME = 28,
};

static const char BOLD[] = "\033[1m", DIM[] = "\033[2m", YELLOW[] = "\033[33m", PLAIN[] = "\033[0m", ELLIPSIS[] = "…";

struct terminal {
    FILE *out;
    const struct render_options *options;
    struct arena arena;
    bool has_text;
};

static void set_style(const struct terminal *terminal, const char *style) {
    if (terminal->options->styled)
        fputs(style, terminal->out);
}

/* Writes printable text from the column `indent`, where the cursor already is, and ends the line. */
static void write_wrapped(const struct terminal *terminal, const char *text, int indent) {
    for (;;) {
        size_t size = text_fitting(text, MAX(terminal->options->width - indent, MIN_NAME));
        const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
        size = space ? (size_t)(space - text) : size;
        fprintf(terminal->out, "%.*s\n", (int)size, text);
        text += size + strspn(text + size, " ");
        if (!*text)
            return;
        fprintf(terminal->out, "%*s", indent, "");
    }
}

static void write_paragraph(struct terminal *terminal, const char *style, const char *lead, const char *text) {
    set_style(terminal, style);
    fputs(lead, terminal->out);
    write_wrapped(terminal, text_printable(&terminal->arena, text), text_width(lead));
    set_style(terminal, PLAIN);
}

static const char *scale_down(struct terminal *terminal, const char *drawing, int width) {
    int full = text_width(drawing);
    char *text = arena_alloc(&terminal->arena, strlen(drawing) + 1), *end = text;
    for (int i = 0; i < width; i++) {
        const char *symbol = drawing + text_fitting(drawing, (2 * i + 1) * full / (2 * width));
        end = mempcpy(end, symbol, text_fitting(symbol, 1));
    }
    return text;
}

static const char *shorten(struct terminal *terminal, const char *text, const struct grid_column *column) {
    int excess = text_width(text) - column->width;
    if (excess <= 0 || column->column->type == COLUMN_PROSE)
        return text;
    if (column->column->type == COLUMN_DRAWING)
        return scale_down(terminal, text, column->width);
    if (column->column->type != COLUMN_PATH)
        return arena_printf(&terminal->arena, "%.*s%s", (int)text_fitting(text, column->width - 1), text, ELLIPSIS);
    /* This cuts one column more, in case the cut falls inside a wide character. */
    return arena_printf(&terminal->arena, "%s%s", ELLIPSIS, text + text_fitting(text, excess + 2));
}

static int room_for_last(const struct terminal *terminal, const struct grid *grid) {
    int room = terminal->options->width - INDENT;
    for (size_t i = 0; i + 1 < grid->column_count; i++)
        room -= grid->columns[i].width + GAP;
    return room;
}

static bool drop_column(struct grid *grid) {
    struct grid_column *most = grid->columns, *end = grid->columns + grid->column_count;
    for (struct grid_column *column = grid->columns; column < end; column++)
        most = column->column->expendable > most->column->expendable ? column : most;
    if (!most->column->expendable)
        return false;
    memmove(most, most + 1, (size_t)(end - most - 1) * sizeof *most);
    grid->column_count--;
    return true;
}

static bool narrow_inner_name(struct grid *grid) {
    struct grid_column *widest = NULL;
    for (struct grid_column *column = grid->columns; column + 1 < grid->columns + grid->column_count; column++)
        if (column->column->type == COLUMN_TEXT && column->width > (widest ? widest->width : SHORT_NAME))
            widest = column;
    if (widest)
        widest->width--;
    return widest;
}

/* All drawings are narrowed together, so that they keep the same scale. */
static bool narrow_drawings(struct grid *grid) {
    bool narrowed = false;
    for (struct grid_column *column = grid->columns; column < grid->columns + grid->column_count; column++) {
        if (column->column->type == COLUMN_DRAWING && column->width > MIN_DRAWING) {
            column->width--;
            narrowed = true;
        }
    }
    return narrowed;
}

static void fit(const struct terminal *terminal, struct grid *grid) {
    for (size_t i = 0; i + 1 < grid->column_count; i++)
        grid->columns[i].width = MIN(grid->columns[i].width, MAX_INNER_NAME);
    while (room_for_last(terminal, grid) < MIN(grid->columns[grid->column_count - 1].width, WANTED_NAME))
        if (!narrow_drawings(grid) && !drop_column(grid))
            break;
    struct grid_column *last = &grid->columns[grid->column_count - 1];
    while (room_for_last(terminal, grid) < MIN(last->width, SHORT_NAME))
        if (!narrow_inner_name(grid))
            break;
    int room = room_for_last(terminal, grid);
    if (!column_is_numeric(last->column))
        last->width = MIN(last->width, MAX(room, MIN_NAME));
}

static const size_t TITLES = SIZE_MAX;

static void write_row(struct terminal *terminal, const struct grid *grid, size_t row) {
    int start = INDENT, written = 0; /* Padding is written only before text, so no line ends in spaces. */
    for (size_t i = 0; i < grid->column_count; i++) {
        const struct grid_column *column = &grid->columns[i];
        const char *text = shorten(terminal, row == TITLES ? column->column->title : column->cells[row], column);
        int width = text_width(text);
        int at = start + (column_is_numeric(column->column) ? column->width - width : 0);
        if (column->column->type == COLUMN_PROSE) {
            fprintf(terminal->out, "%*s", at - written, "");
            write_wrapped(terminal, text, at);
            return;
        }
        if (*text) {
            fprintf(terminal->out, "%*s%s", at - written, "", text);
            written = at + width;
        }
        start += column->width + GAP;
    }
    fputc('\n', terminal->out);
}

static void write_rows(struct terminal *terminal, struct grid *grid) {
    fit(terminal, grid);
    if (grid->column_count > 1) {
        set_style(terminal, DIM);
        write_row(terminal, grid, TITLES);
        set_style(terminal, PLAIN);
    }
    for (size_t row = 0; row < grid->row_count; row++)
        write_row(terminal, grid, row);
}

/* Writes a record in two columns, filled downward, if there is room. */
static void write_record(const struct terminal *terminal, const struct grid *grid) {
    int title_width = 0, value_width = 0;
    for (size_t i = 0; i < grid->column_count; i++) {
        title_width = MAX(title_width, text_width(grid->columns[i].column->title));
        value_width = MAX(value_width, text_width(grid->columns[i].cells[0]));
    }
    bool fits_twice = INDENT + 2 * (title_width + GAP + value_width) + RECORD_GAP <= terminal->options->width;
    size_t lines = fits_twice ? (grid->column_count + 1) / 2 : grid->column_count;
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = line; i < grid->column_count; i += lines)
            fprintf(terminal->out, "%*s%-*s%*s", i == line ? INDENT : RECORD_GAP, "", title_width + GAP,
                    grid->columns[i].column->title, value_width, grid->columns[i].cells[0]);
        fputc('\n', terminal->out);
    }
}

static void write_cards(struct terminal *terminal, const struct grid *grid) {
    int title_width = 0;
    for (size_t i = 1; i < grid->column_count; i++)
        title_width = MAX(title_width, text_width(grid->columns[i].column->title) + GAP);
    for (size_t row = 0; row < grid->row_count; row++) {
        fputs(row ? "\n" : "", terminal->out);
        write_paragraph(terminal, BOLD, "  ", grid->columns->cells[row]);
        for (const struct grid_column *column = grid->columns + 1; column < grid->columns + grid->column_count;
             column++) {
            if (!*column->cells[row])
                continue;
            if (column->column->type == COLUMN_CODE) {
                int indent = terminal->options->width < WIDE_TERMINAL ? 3 * INDENT : 3 * INDENT + title_width;
                code_write(&terminal->arena, column->cells[row], indent, terminal->options->width, terminal->out);
                continue;
            }
            set_style(terminal, DIM);
            fprintf(terminal->out, "%*s%-*s", 2 * INDENT, "", title_width, column->column->title);
            set_style(terminal, PLAIN);
            write_wrapped(terminal, column->cells[row], 2 * INDENT + title_width);
        }
    }
}

static void write_table(struct terminal *terminal, const struct table *table) {
    struct grid grid = grid_of(&terminal->arena, table, terminal->options->top);
    if (!grid.column_count)
        return;

    if (terminal->has_text)
        fputc('\n', terminal->out);
    terminal->has_text = true;
    write_paragraph(terminal, BOLD, "",
                    grid.omitted ? arena_printf(&terminal->arena, "%s (%s)", grid.title, grid.omitted) : grid.title);

    if (table->shape == TABLE_RECORD)
        write_record(terminal, &grid);
    else if (table->shape == TABLE_CARDS)
        write_cards(terminal, &grid);
    else
        write_rows(terminal, &grid);
    if (table->footnote && table->shape == TABLE_CARDS)
        fputc('\n', terminal->out);
    if (table->footnote)
        write_paragraph(terminal, DIM, "  ", table->footnote);
}

void render_text(const struct report *report, const struct render_options *options, FILE *out) {
    struct terminal terminal = {
        .out = out, .options = options, .has_text = report->cautions.count || report->headline.count};
    array_each(caution, &report->cautions) {
        write_paragraph(&terminal, YELLOW, "! ", *caution);
    }
    if (report->cautions.count && report->headline.count)
        fputc('\n', out);
    array_each(sentence, &report->headline) {
        write_paragraph(&terminal, sentence == report->headline.items ? BOLD : PLAIN, "", sentence->text);
    }
    array_each(table, &report->tables) {
        write_table(&terminal, *table);
    }
    if (report->closing) {
        fputs(terminal.has_text ? "\n" : "", out);
        write_paragraph(&terminal, DIM, "", report->closing);
    }
    arena_free(&terminal.arena);
}
