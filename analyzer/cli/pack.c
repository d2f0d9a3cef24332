#include "run/pack.h"
#include "cli/command.h"

static const char *output_path;

static const struct option_row rows[] = {
    {.help = "Options"},
    {"output", "FILE", "the pack to write (default " DEFAULT_PACK ")", option_file, .field = &output_path,
     .letter = 'o'},
    SYMBOLS_OPTION,
    HELP_OPTION,
};

static int run(struct request *request, struct error *err) {
    struct discovery found = {0};
    int rc = discover(&found, request->operands, request->operand_count, err);
    if (rc == 0)
        rc = pack_save(&found, &request->run.symbols, output_path, err);
    discovery_free(&found);
    return rc;
}

const struct command pack_command = {
    .name = "pack",
    .purpose = "write a run as one file, to read on another machine",
    .usage = "Usage: zernel pack [OPTION]... TRACE...\n\n"
             "Writes a whole run as one file, with the names of its native functions, so that\n"
             "it gives the same report on a machine that lacks the job's binaries and sources.\n"
             "A TRACE is a Zernel trace (trace.zst), or a folder for its latest run.",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_TRACES,
    .run = run,
};
