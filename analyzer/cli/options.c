#include "cli/options.h"

#include <assert.h>
#include <getopt.h>

#include "base/inputs.h"
#include "cli/command.h"

enum { MAX_OPTIONS = 64, FIRST_CODE = 256, HELP_COLUMN = 28 };

const char *option_flag(void *field, const char *value __attribute__((unused))) {
    *(bool *)field = true;
    return NULL;
}

const char *option_text(void *field, const char *value) {
    *(const char **)field = value;
    return NULL;
}

const char *option_output(void *field, const char *value) {
    return option_text(field, strcmp(value, "-") ? value : NULL);
}

const char *option_file(void *field, const char *value) {
    return strcmp(value, "-") ? option_text(field, value) : "a name, since this cannot go to standard output";
}

const char *option_symbols(void *field, const char *value) {
    return symbol_files_add(field, value) ? NULL : "a folder that can be read";
}

const char *option_count(void *field, const char *value) {
    char *end;
    long number = strtol(value, &end, 10);
    *(size_t *)field = (size_t)number;
    return *end || number <= 0 ? "a whole number above 0" : NULL;
}

const char *option_whole(void *field, const char *value) {
    *(size_t *)field = 0;
    return strcmp(value, "0") != 0 && option_count(field, value) ? "a whole number" : NULL;
}

const char *option_format(void *field, const char *value) {
    return (*(renderer **)field = renderer_named(value)) ? NULL : "text, json, markdown or html";
}

double parse_share(const char *text) {
    char *end;
    double number = strtod(text, &end);
    if (end == text || end[*end == '%'])
        return NAN;
    return *end == '%' ? number / 100 : number;
}

/* Gives the code that getopt_long returns for a row. */
static int code_of(const struct option_table *table, const struct option_row *row) {
    return row->letter ?: FIRST_CODE + (int)(row - table->items);
}

static const struct option_row *row_with_code(const struct option_table *table, int code) {
    return array_find(row, table, code_of(table, row) == code);
}

static int report_bad_option(const struct command *command, int code, const char *argument, struct error *err) {
    if (code == ':')
        return error_set(err, "%s needs a value", argument);
    const struct option_row *row = row_with_code(&command->options, optopt);
    if (row)
        return error_set(err, "--%s takes no value", row->name);
    if (optopt)
        return error_set(err, "unknown option '-%c'; see `zernel %s --help`", optopt, command->name);
    return error_set(err, "unknown option '%s'; see `zernel %s --help`", argument, command->name);
}

int options_parse(const struct command *command, struct request *request, int argc, char **argv, struct error *err) {
    const struct option_table *table = &command->options;
    assert(table->count <= MAX_OPTIONS);
    struct option names[MAX_OPTIONS + 1] = {0}, *name = names;
    char letters[2 * MAX_OPTIONS + 2] = ":", *letter = letters + 1;
    array_each(row, table) {
        if (row->name)
            *name++ =
                (struct option){row->name, row->value ? required_argument : no_argument, NULL, code_of(table, row)};
        if (row->letter)
            letter += sprintf(letter, "%c%s", row->letter, row->value ? ":" : "");
    }

    optind = 0; /* a sweep parses several command lines */
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        const struct option_row *row = row_with_code(table, code);
        if (!row)
            return report_bad_option(command, code, argv[optind - 1], err);
        const char *needed = row->parse(row->field ?: (char *)request + row->offset, optarg);
        if (needed)
            return error_set(err, "--%s needs %s, not '%s'", row->name, needed, optarg);
    }
    for (int i = optind; i < argc; i++)
        inputs_add(argv[i]);
    request->operands = (const char *const *)argv + optind;
    request->operand_count = (size_t)(argc - optind);
    return 0;
}

static void print_row(const struct option_row *row) {
    int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
    width += printf("--%s %s", row->name, row->value ?: "");
    for (const char *line = row->help; *line; width = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", length, line);
        line += length + (line[length] == '\n');
    }
}

void options_print_help(const struct option_table *table) {
    array_each(row, table) {
        if (row->name)
            print_row(row);
        else
            printf("\n%s:\n", row->help);
    }
}
