#include "render/html_data.h"

#include "base/text.h"
#include "render/grid.h"

enum { PROSE_FACTOR = 8 };

struct writer {
    FILE *out;
    const struct html_limits *limits;
    struct arena arena;
    struct strtab strings; /* These are already printable. */
    struct idmap ids;      /* A name's id is cached by its address, so that it is cleaned only once. */
};

static const char *const type_names[] = {
    [COLUMN_TEXT] = "text",   [COLUMN_FIGURE] = "figure",       [COLUMN_PROSE] = "prose",
    [COLUMN_CODE] = "code",   [COLUMN_DRAWING] = "drawing",     [COLUMN_PATH] = "path",
    [COLUMN_ID] = "id",       [COLUMN_COUNT] = "count",         [COLUMN_DURATION] = "duration",
    [COLUMN_BYTES] = "bytes", [COLUMN_FLAG] = "flag",           [COLUMN_SHARE] = "share",
    [COLUMN_BAR] = "bar",     [COLUMN_FLOP_RATE] = "flop_rate", [COLUMN_RATE] = "rate",
    [COLUMN_REAL] = "real",
};

static const char *const shape_names[] = {
    [TABLE_LIST] = "list", [TABLE_RANKING] = "ranking", [TABLE_RECORD] = "record", [TABLE_CARDS] = "cards"};

static const char *clipped(struct arena *arena, const char *text, size_t most) {
    if (strnlen(text, most + 1) <= most)
        return text;
    while (most && (text[most] & 0xc0) == 0x80) /* The cut must not split a character. */
        most--;
    return arena_printf(arena, "%.*s…", (int)most, text);
}

/* Strings are numbered from 1, and 0 is for none. */
static uint32_t prose_id(struct writer *writer, const char *text, enum column_type type) {
    if (!text)
        return 0;
    text = clipped(&writer->arena, text, PROSE_FACTOR * writer->limits->text_bytes);
    return strtab_id(&writer->strings, (type == COLUMN_CODE ? printable_lines : text_printable)(&writer->arena, text));
}

static uint32_t name_id(struct writer *writer, const char *text) {
    if (!text)
        return 0;
    uint32_t *id = idmap_slot(&writer->ids, (uintptr_t)text);
    *id = *id ?: prose_id(writer, clipped(&writer->arena, text, writer->limits->text_bytes), COLUMN_TEXT);
    return *id;
}

static void write_cell(struct writer *writer, union cell cell, enum column_type type) {
    if (type == COLUMN_PROSE || type == COLUMN_CODE || type == COLUMN_DRAWING)
        fprintf(writer->out, "%u", prose_id(writer, cell.text, type));
    else if (type == COLUMN_FIGURE && cell.text && !*cell.text)
        fputs("-1", writer->out); /* String 0 would read as unknown. */
    else if (column_is_text(type))
        fprintf(writer->out, "%u", name_id(writer, cell.text));
    else if (!cell_is_known(cell, type) || (column_is_real(type) && isinf(cell.real)))
        fputs("null", writer->out);
    else if (column_is_real(type))
        fprintf(writer->out, "%.9g", cell.real);
    else
        fprintf(writer->out, "%ld", cell.number);
}

static void write_word(struct writer *writer, const char *key, const char *text) {
    fprintf(writer->out, "\"%s\":%u,", key, prose_id(writer, text, COLUMN_PROSE));
}

static void write_column(struct writer *writer, const struct table *table, size_t index, size_t rows) {
    const struct column *column = &table->columns[index];
    bool is_shown = column->title && !(column->sparse && column_is_empty(table, index, rows));
    fputs(index ? ",\n{" : "{", writer->out);
    write_word(writer, "key", column->key);
    write_word(writer, "title", column->title);
    write_word(writer, "describes", column->describes);
    fprintf(writer->out, "\"type\":\"%s\",\"is_text\":%d,\"shown\":%d,\"cells\":[", type_names[column->type],
            column_is_text(column->type), is_shown);
    for (size_t row = 0; row < rows; row++) {
        fputs(row ? "," : "", writer->out);
        write_cell(writer, table_cell(table, row, index), column->type);
    }
    fputs("]}", writer->out);
}

static void write_table(struct writer *writer, const struct table *table) {
    size_t rows = MIN(table_rows(table), table->chart ? writer->limits->chart_rows : writer->limits->rows);
    fputc('{', writer->out);
    write_word(writer, "key", table->key);
    write_word(writer, "title", table->title);
    write_word(writer, "chart", table->chart);
    write_word(writer, "section", table->section);
    write_word(writer, "footnote", table->footnote);
    fprintf(writer->out, "\"shape\":\"%s\",\"in_overview\":%d,\"total_rows\":%zu,\"columns\":[\n",
            shape_names[table->shape], !table->on_request || table->requested, table_rows(table));
    for (size_t i = 0; i < table->column_count; i++)
        write_column(writer, table, i, rows);
    fputs("]}", writer->out);
}

static void write_tables(struct writer *writer, const struct report *report) {
    const char *separator = "";
    fputs("\"tables\":[\n", writer->out);
    array_each(entry, &report->tables) {
        const struct table *table = *entry;
        if (table->cells.count && (table->title || table->chart || table->shape == TABLE_RECORD)) {
            fputs(separator, writer->out);
            write_table(writer, table);
            separator = ",\n";
        }
    }
    fputs("],\n", writer->out);
}

/* Escaping '<' is enough to keep a string from ending the script element or starting a comment. */
static void write_strings(struct writer *writer) {
    fputs("\"strings\":[null", writer->out);
    array_each(text, &writer->strings.texts) {
        fputs(",\n\"", writer->out);
        for (const char *at = *text; *at; at++)
            if (strchr("<\"\\\n", *at))
                fprintf(writer->out, "\\u%04x", *at);
            else
                fputc(*at, writer->out);
        fputc('"', writer->out);
    }
    fputc(']', writer->out);
}

static void write_sentences(struct writer *writer, const struct report *report) {
    static const char *const tones[] = {[TONE_NEUTRAL] = "neutral", [TONE_GOOD] = "good", [TONE_BAD] = "bad"};

    fputs("\"cautions\":[", writer->out);
    for (size_t i = 0; i < MIN(report->cautions.count, writer->limits->rows); i++)
        fprintf(writer->out, "%s%u", i ? "," : "", prose_id(writer, report->cautions.items[i], COLUMN_PROSE));
    fputs("],\"headline\":[", writer->out);
    for (size_t i = 0; i < MIN(report->headline.count, writer->limits->rows); i++) {
        const struct sentence *sentence = &report->headline.items[i];
        fputs(i ? ",{" : "{", writer->out);
        write_word(writer, "text", sentence->text);
        write_word(writer, "heading", sentence->heading);
        write_word(writer, "detail", sentence->detail);
        fprintf(writer->out, "\"tone\":\"%s\",\"repeats_finding\":%d}", tones[sentence->tone],
                sentence->repeats_finding);
    }
    fputs("],", writer->out);
}

static void write_paragraph(struct writer *writer, const char *text) {
    fputs("<p>", writer->out);
    for (const char *at = strtab_text(&writer->strings, prose_id(writer, text, COLUMN_PROSE)); *at; at++)
        if (strchr("<>&", *at))
            fprintf(writer->out, "&#%d;", *at);
        else
            fputc(*at, writer->out);
    fputs("</p>\n", writer->out);
}

void html_write_data(const struct report *report, const struct html_limits *limits, size_t top, FILE *out) {
    struct writer writer = {.out = out, .limits = limits};
    fputs("<noscript>\n", out);
    for (size_t i = 0; i < MIN(report->cautions.count, limits->rows); i++)
        write_paragraph(&writer, report->cautions.items[i]);
    for (size_t i = 0; i < MIN(report->headline.count, limits->rows); i++)
        write_paragraph(&writer, report->headline.items[i].text);
    fputs("<p>The rest of this report needs JavaScript.</p>\n</noscript>\n", out);

    fprintf(out, "<script type=\"application/json\" id=\"data\">{\"version\":\"%s\",\"simulated\":%d,\"top\":%zu,",
            ZERNEL_VERSION, report->simulated, top);
    write_word(&writer, "closing", report->closing);
    write_sentences(&writer, report);
    write_tables(&writer, report);
    write_strings(&writer);
    fputs("}</script>\n", out);

    idmap_free(&writer.ids);
    strtab_free(&writer.strings);
    arena_free(&writer.arena);
}
