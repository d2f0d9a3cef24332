#include "job/clean.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "job/profile/profile.h"

static struct clean_options options = {.keep = 1};

static const struct option_row rows[] = {
    {.help = "Options"},
    {"keep", "N", "keep the N latest runs that have ended\n(default 1); 0 takes trace.zst too", option_whole,
     .field = &options.keep},
    {"older-than", "TIME", "keep those that ended less than TIME ago,\nsuch as 12h or 7d", option_duration,
     .field = &options.older_than_ns},
    {"dry-run", NULL, "list the runs, and delete nothing", option_flag, .field = &options.is_dry_run, .letter = 'n'},
    FORMAT_OPTION,
    HELP_OPTION,
};

static int run(struct request *request, struct error *err) {
    const char *const *folders = request->operand_count ? request->operands : (const char *const[]){"."};
    return clean_folders(&options, folders, request->operand_count ?: 1, &request->output, &request->report, err);
}

const struct command clean_command = {
    .name = "clean",
    .purpose = "delete old runs from a folder of traces",
    .usage = "Usage: zernel clean [OPTION]... [FOLDER]...\n\n"
             "Deletes old runs from the trace.d/ and the " SAVED_RUNS_FOLDER "/ in each FOLDER, by default\n"
             "this one. It keeps the latest run of each, any that may still be running, any\n"
             "that you have renamed, linked or copied beside trace.d/, other users' runs, and\n"
             "every file that is not a trace.\n\n"
             "Example: zernel clean --keep 3 --older-than 7d /scratch/traces",
    .options = {rows, COUNT_OF(rows)},
    .run = run,
};
