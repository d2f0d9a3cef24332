/* The report for a terminal. No line is wider than the terminal: prose is wrapped, and a table first scales its
 * drawings down, then sheds its expendable columns, then has its names cut short. */
#include "base/text.h"

#include "render/code.h"
#include "render/grid.h"
#include "render/render.h"

enum {
    INDENT = 2,
    GAP = 2,
    RECORD_GAP = 6,
    ROOMY_NAME = 36, /* columns are shed to give the last one this much, if it needs it */
    SHORT_NAME = 12, /* and then the other names are cut to give it this much, but not below it */
    MIN_DRAWING = 14,
    ROOMY_PAGE = 80, /* on a narrower one, code is indented less */
    MIN_NAME = 8,
    MAX_INNER_NAME = 28,
};

static const char BOLD[] = "\033[1m", DIM[] = "\033[2m", YELLOW[] = "\033[33m", PLAIN[] = "\033[0m", ELLIPSIS[] = "…";

struct page {
    FILE *out;
    const struct render_options *options;
    struct arena arena;
    bool has_text;
};

static void set_style(const struct page *page, const char *style) {
    if (page->options->styled)
        fputs(style, page->out);
}

/* Writes printable text from the column `indent`, where the cursor already is, and ends the line. */
static void write_wrapped(const struct page *page, const char *text, int indent) {
    for (;;) {
        size_t size = text_fitting(text, MAX(page->options->width - indent, MIN_NAME));
        const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
        size = space ? (size_t)(space - text) : size;
        fprintf(page->out, "%.*s\n", (int)size, text);
        text += size + strspn(text + size, " ");
        if (!*text)
            return;
        fprintf(page->out, "%*s", indent, "");
    }
}

static void write_paragraph(struct page *page, const char *style, const char *lead, const char *text) {
    set_style(page, style);
    fputs(lead, page->out);
    write_wrapped(page, text_printable(&page->arena, text), text_width(lead));
    set_style(page, PLAIN);
}

static const char *scale_down(struct page *page, const char *drawing, int width) {
    int full = text_width(drawing);
    char *text = arena_alloc(&page->arena, strlen(drawing) + 1), *end = text;
    for (int i = 0; i < width; i++) {
        const char *symbol = drawing + text_fitting(drawing, (2 * i + 1) * full / (2 * width));
        end = mempcpy(end, symbol, text_fitting(symbol, 1));
    }
    return text;
}

static const char *shorten(struct page *page, const char *text, const struct grid_column *column) {
    int excess = text_width(text) - column->width;
    if (excess <= 0 || column->column->type == COLUMN_PROSE)
        return text;
    if (column->column->type == COLUMN_DRAWING)
        return scale_down(page, text, column->width);
    if (column->column->type != COLUMN_PATH)
        return arena_printf(&page->arena, "%.*s%s", (int)text_fitting(text, column->width - 1), text, ELLIPSIS);
    /* One column more, in case the cut falls inside a wide character. */
    return arena_printf(&page->arena, "%s%s", ELLIPSIS, text + text_fitting(text, excess + 2));
}

static int room_for_last(const struct page *page, const struct grid *grid) {
    int room = page->options->width - INDENT;
    for (size_t i = 0; i + 1 < grid->column_count; i++)
        room -= grid->columns[i].width + GAP;
    return room;
}

static bool shed_column(struct grid *grid) {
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

/* All together, so that lanes keep the same scale. */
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

static void fit(const struct page *page, struct grid *grid) {
    for (size_t i = 0; i + 1 < grid->column_count; i++)
        grid->columns[i].width = MIN(grid->columns[i].width, MAX_INNER_NAME);
    while (room_for_last(page, grid) < MIN(grid->columns[grid->column_count - 1].width, ROOMY_NAME))
        if (!narrow_drawings(grid) && !shed_column(grid))
            break;
    struct grid_column *last = &grid->columns[grid->column_count - 1];
    while (room_for_last(page, grid) < MIN(last->width, SHORT_NAME))
        if (!narrow_inner_name(grid))
            break;
    int room = room_for_last(page, grid);
    if (!column_is_numeric(last->column))
        last->width = MIN(last->width, MAX(room, MIN_NAME));
}

static const size_t TITLES = SIZE_MAX;

static void write_row(struct page *page, const struct grid *grid, size_t row) {
    int start = INDENT, written = 0; /* padding waits for the next text, so that no line ends in spaces */
    for (size_t i = 0; i < grid->column_count; i++) {
        const struct grid_column *column = &grid->columns[i];
        const char *text = shorten(page, row == TITLES ? column->column->title : column->cells[row], column);
        int width = text_width(text);
        int at = start + (column_is_numeric(column->column) ? column->width - width : 0);
        if (column->column->type == COLUMN_PROSE) {
            fprintf(page->out, "%*s", at - written, "");
            write_wrapped(page, text, at);
            return;
        }
        if (*text) {
            fprintf(page->out, "%*s%s", at - written, "", text);
            written = at + width;
        }
        start += column->width + GAP;
    }
    fputc('\n', page->out);
}

static void write_rows(struct page *page, struct grid *grid) {
    fit(page, grid);
    if (grid->column_count > 1) {
        set_style(page, DIM);
        write_row(page, grid, TITLES);
        set_style(page, PLAIN);
    }
    for (size_t row = 0; row < grid->row_count; row++)
        write_row(page, grid, row);
}

/* In two columns, filled downward, if there is room. */
static void write_record(const struct page *page, const struct grid *grid) {
    int title_width = 0, value_width = 0;
    for (size_t i = 0; i < grid->column_count; i++) {
        title_width = MAX(title_width, text_width(grid->columns[i].column->title));
        value_width = MAX(value_width, text_width(grid->columns[i].cells[0]));
    }
    bool fits_twice = INDENT + 2 * (title_width + GAP + value_width) + RECORD_GAP <= page->options->width;
    size_t lines = fits_twice ? (grid->column_count + 1) / 2 : grid->column_count;
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = line; i < grid->column_count; i += lines)
            fprintf(page->out, "%*s%-*s%*s", i == line ? INDENT : RECORD_GAP, "", title_width + GAP,
                    grid->columns[i].column->title, value_width, grid->columns[i].cells[0]);
        fputc('\n', page->out);
    }
}

static void write_cards(struct page *page, const struct grid *grid) {
    int title_width = 0;
    for (size_t i = 1; i < grid->column_count; i++)
        title_width = MAX(title_width, text_width(grid->columns[i].column->title) + GAP);
    for (size_t row = 0; row < grid->row_count; row++) {
        fputs(row ? "\n" : "", page->out);
        write_paragraph(page, BOLD, "  ", grid->columns->cells[row]);
        for (const struct grid_column *column = grid->columns + 1; column < grid->columns + grid->column_count;
             column++) {
            if (!*column->cells[row])
                continue;
            if (column->column->type == COLUMN_CODE) {
                int indent = page->options->width < ROOMY_PAGE ? 3 * INDENT : 3 * INDENT + title_width;
                code_write(&page->arena, column->cells[row], indent, page->options->width, page->out);
                continue;
            }
            set_style(page, DIM);
            fprintf(page->out, "%*s%-*s", 2 * INDENT, "", title_width, column->column->title);
            set_style(page, PLAIN);
            write_wrapped(page, column->cells[row], 2 * INDENT + title_width);
        }
    }
}

static void write_table(struct page *page, const struct table *table) {
    struct grid grid = grid_of(&page->arena, table, page->options->top);
    if (!grid.column_count)
        return;

    if (page->has_text)
        fputc('\n', page->out);
    page->has_text = true;
    write_paragraph(page, BOLD, "",
                    grid.omitted ? arena_printf(&page->arena, "%s (%s)", grid.title, grid.omitted) : grid.title);

    if (table->shape == TABLE_RECORD)
        write_record(page, &grid);
    else if (table->shape == TABLE_CARDS)
        write_cards(page, &grid);
    else
        write_rows(page, &grid);
    if (table->footnote && table->shape == TABLE_CARDS)
        fputc('\n', page->out);
    if (table->footnote)
        write_paragraph(page, DIM, "  ", table->footnote);
}

void render_text(const struct report *report, const struct render_options *options, FILE *out) {
    struct page page = {.out = out, .options = options, .has_text = report->cautions.count || report->headline.count};
    array_each(caution, &report->cautions) {
        write_paragraph(&page, YELLOW, "! ", *caution);
    }
    if (report->cautions.count && report->headline.count)
        fputc('\n', out);
    array_each(sentence, &report->headline) {
        write_paragraph(&page, sentence == report->headline.items ? BOLD : PLAIN, "", sentence->text);
    }
    array_each(table, &report->tables) {
        write_table(&page, *table);
    }
    if (report->closing) {
        fputs(page.has_text ? "\n" : "", out);
        write_paragraph(&page, DIM, "", report->closing);
    }
    arena_free(&page.arena);
}
