#include "cli/command.h"
#include "job/setup.h"

static const struct option_row rows[] = {
    {.help = "Options"},
    HELP_OPTION,
};

static int run(struct request *request, struct error *err) {
    const char *shim = setup_find_shim(&request->job.arena, err);
    if (shim)
        puts(shim);
    return shim ? 0 : -1;
}

const struct command path_command = {
    .name = "path",
    .purpose = "print what to put in LD_PRELOAD",
    .usage = "Usage: zernel path\n\n"
             "Prints the full path of the shim that was installed with this program.\n\n"
             "Example: LD_PRELOAD=$(zernel path) python train.py",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_NONE,
    .run = run,
};
