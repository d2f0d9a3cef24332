#include "cli/command.h"
#include "cli/selection_options.h"
#include "job/digest_task.h"

static struct digest_task options;

static const struct option_row rows[] = {
    {.help = "Options"},
    {"output", "DIR", "the folder to write to (default " DEFAULT_DIGEST_FOLDER ")", option_file,
     .field = &options.folder, .letter = 'o'},
    {"local", NULL, "each node sees only its own traces, though\nthey name several hosts, as containers do",
     option_flag, .field = &options.is_local},
    SYMBOLS_OPTION,
    THREADS_OPTION,
    HELP_OPTION,
    STEP_OPTIONS,
    TOKEN_OPTIONS,
};

static int run(struct request *request, struct error *err) {
    struct discovery found = {0};
    int rc = discover(&found, request->operands, request->operand_count, err);
    if (rc == 0)
        rc = digest_task_run(&options, &found, &request->run, err);
    discovery_free(&found);
    return rc;
}

const struct command digest_command = {
    .name = "digest",
    .purpose = "reduce each rank's trace to a small file, to merge elsewhere",
    .usage = "Usage: zernel digest [OPTION]... TRACE...\n\n"
             "Reduces each process of a run to a small file, so that a large run can be read\n"
             "where it lies and reported on elsewhere. Under mpirun or srun, each task takes\n"
             "its own share of the processes.\n\n"
             "  srun zernel digest /scratch/job -o ~/digests\n"
             "  zernel analyze ~/digests",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_TRACES,
    .run = run,
};
