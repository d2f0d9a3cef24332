/* A command's options as one table, which drives both parsing and --help. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Stores a value in a field. Returns NULL, or else what the option needs instead: "a whole number above 0". */
typedef const char *option_parser(void *field, const char *value);

struct option_row {
    const char *name;  /* without its dashes; NULL makes the row a heading in the help */
    const char *value; /* what the help calls it; NULL if the option takes none */
    const char *help;
    option_parser *parse;
    void *field;   /* the command's own variable; NULL if the value goes in `struct request` */
    size_t offset; /* of its field there: see REQUEST */
    char letter;   /* optional */
};

struct option_table {
    const struct option_row *items;
    size_t count;
};

/* Each comment gives the type of the field. */
option_parser option_flag;    /* bool */
option_parser option_text;    /* const char * */
option_parser option_output;  /* const char *, which is NULL for "-" */
option_parser option_file;    /* const char *, other than "-" */
option_parser option_count;   /* size_t, above 0 */
option_parser option_whole;   /* size_t */
option_parser option_format;  /* renderer * */
option_parser option_symbols; /* struct symbol_files, which each use adds to */

/* Reads "0.85" or "85%". Returns NAN for any other text. */
double parse_share(const char *text);

struct command;
struct request;

/* Stores the options, and sets the request's operands. Those count as inputs, which no output may replace. */
int options_parse(const struct command *command, struct request *request, int argc, char **argv, struct error *err);

void options_print_help(const struct option_table *table);
