#include "render/code.h"

#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

enum { CONTINUATION_INDENT = 4, MIN_WIDTH = 16 };

struct code_output {
    FILE *out;
    int width;
};

static size_t fitting(const struct code_output *output, const char *text, int indent) {
    return text_fitting(text, MAX(output->width - indent, MIN_WIDTH));
}

static void write_comment(const struct code_output *output, const char *comment, int indent) {
    int marker = (int)strcspn(comment, " ");
    for (const char *text = comment + marker; *text;) {
        size_t size = fitting(output, text, indent + marker);
        const char *space = text[size] ? memrchr(text + 1, ' ', size) : NULL;
        size = space ? (size_t)(space - text) : size;
        fprintf(output->out, "%*s%.*s%.*s\n", indent, "", marker, comment, (int)size, text);
        text += size;
    }
}

struct line_break {
    size_t at;
    int depth; /* of brackets */
};

/* Finds the last space or opening bracket up to `limit` that is not in a string. `at` is 0 if there is none. */
static struct line_break find_break(const char *text, size_t limit, int depth) {
    struct line_break found = {0};
    bool quoted = false;
    for (size_t i = 0; i < limit; i++) {
        quoted ^= text[i] == '"';
        if (quoted)
            continue;
        depth += (strchr("([{", text[i]) != NULL) - (strchr(")]}", text[i]) != NULL);
        if (text[i + 1] == ' ' || (text[i] == '(' && text[i + 1] != ')'))
            found = (struct line_break){i + 1, depth};
    }
    return found;
}

/* Outside brackets a backslash joins the lines, in all three languages. If there is no better place, it also joins
 * the halves of a word, provided that the next line is not indented. */
static void write_statement(const struct code_output *output, const char *text, int indent) {
    struct line_break last = {0};
    int at = indent;
    while (text[fitting(output, text, at)]) {
        size_t limit = fitting(output, text, at + 2);
        struct line_break next = find_break(text, limit, last.depth);
        if (!next.at) {
            fprintf(output->out, "%*s%.*s\\\n", at, "", (int)limit, text);
            text += limit;
            at = 0;
            continue;
        }
        fprintf(output->out, "%*s%.*s%s\n", at, "", (int)next.at, text, next.depth > 0 ? "" : " \\");
        text += next.at + strspn(text + next.at, " ");
        last = next;
        at = indent + CONTINUATION_INDENT;
    }
    fprintf(output->out, "%*s%s\n", *text ? at : 0, "", text);
}

/* A comment that does not fit beside its statement goes above it. */
static void write_line(const struct code_output *output, char *line, int indent) {
    size_t own_indent = strspn(line, " ");
    line += own_indent;
    indent += (int)own_indent;
    char *beside = strstr(line, "  # ") ?: strstr(line, "  // ");
    char *comment = text_starts_with(line, "# ") || text_starts_with(line, "// ") ? line : beside ? beside + 2 : NULL;
    /* A break or a # inside a shell's single quotes would be part of the string, so the terminal must wrap this. */
    char *quote = strchr(line, '\'');
    if (quote && (!comment || quote < comment)) {
        fprintf(output->out, "%*s%s\n", indent, "", line);
        return;
    }
    if (comment && line[fitting(output, line, indent)]) {
        write_comment(output, comment, indent);
        if (comment == line)
            return;
        *beside = 0;
    }
    write_statement(output, line, indent);
}

void code_write(struct arena *arena, const char *code, int indent, int width, FILE *out) {
    for (char *rest = arena_strdup(arena, code), *line; (line = strsep(&rest, "\n"));)
        write_line(&(struct code_output){out, width}, line, indent);
}
