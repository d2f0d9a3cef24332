#include <stdbool.h>
#include <stdio.h>

#include "base/numbers.h"
#include "cli/command.h"
#include "cli/options.h"
#include "job/setup.h"

static const struct option_row rows[] = {
    {.help = "Options"},
    {"help", NULL, "show this help", option_flag, .letter = 'h'},
};

static const struct option_table options = {"path", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel path\n\n"
         "Prints the full path of the shim that was installed with this program.\n\n"
         "Example: LD_PRELOAD=$(zernel path) python train.py");
    options_print_help(&options);
    return 0;
}

static int run(int argc, char **argv, struct error *err) {
    bool wants_help = false;
    int first = options_parse(&options, &wants_help, argc, argv, err);
    if (first < 0)
        return -1;
    if (wants_help)
        return print_help();
    if (first < argc)
        return error_set(err, "unexpected argument '%s'; see `zernel path --help`", argv[first]);

    struct arena arena = {0};
    const char *shim = setup_find_shim(&arena, err);
    if (shim)
        puts(shim);
    arena_free(&arena);
    return shim ? 0 : -1;
}

const struct command path_command = {"path", "print what to put in LD_PRELOAD", run};
