#include <signal.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/job_options.h"
#include "job/interrupt.h"
#include "tune/sweep/grid.h"
#include "tune/sweep/report.h"
#include "tune/sweep/runner.h"

#define NEXT_COMMAND "---"

enum { EXIT_INTERRUPTED = 128 + SIGINT };

static struct sweep_runner runner = {.sweep.headroom = 0.1};
static struct sweep_command_options options; /* of the command being parsed; the other options carry on to the next */

static const char *parse_batches(void *field, const char *value) {
    array_push((named_text_list *)field, (struct named_text){"batch", value});
    return NULL;
}

/* The name is stored with its "=" and values, which the runner cuts off. */
static const char *parse_values(void *field, const char *value) {
    const char *equals = strchr(value, '=');
    if (equals)
        array_push((named_text_list *)field, (struct named_text){value, equals + 1});
    return equals ? NULL : "a name and its values, such as seq=128,512";
}

static const char *parse_headroom(void *field, const char *value) {
    double share = *(double *)field = parse_share(value);
    return share >= 0 && share < 1 ? NULL : "a share, such as 0.1 or 10%";
}

static const struct option_row rows[] = {
    {.help = "For each command"},
    {"batch", "N,...", "the values of {batch}", parse_batches, .field = &options.lists},
    {"values", "NAME=A,...", "the values of {NAME}; may be repeated, and\nshortened to --NAME A,...", parse_values,
     .field = &options.lists},
    {"find-max", NULL, "go on to find the largest batch that fits", option_flag, .field = &options.finds_max},
    {"max-batch", "N", "search no further than N (default 65536)", option_count, .field = &options.max_batch},
    {"name", "NAME", "what the report calls it", option_text, .field = &options.name},

    {.help = "The report"},
    {"headroom", "SHARE", "the memory that the recommended batch must\nleave free (default 10%)", parse_headroom,
     .field = &runner.sweep.headroom},
    {"output", "FILE", "save it to FILE (default: sweep.md, or the\nnext free name)", option_file,
     .field = &runner.saved.path, .letter = 'o'},
    {"format", "FORMAT", "text, json, markdown or html: for FILE if -o\nis given, and else for standard output",
     option_format, REQUEST(output.render)},
    HELP_OPTION,
    JOB_OPTIONS("10"),
};

static bool is_own_option(const char *name) {
    return array_find(row, array_of(rows), row->name && strcmp(row->name, name) == 0);
}

static bool is_placeholder(const char *name, int argc, char **argv) {
    return array_find(word, array_view(argv + 1, (size_t)argc - 1), word_has_placeholder(*word, name));
}

/* Turns `--NAME A,B` before the job into `--values=NAME=A,B`, where the job has a {NAME}. */
static void expand_value_options(int argc, char **argv, struct arena *arena) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (!text_starts_with(argv[i], "--")) {
            if (is_python_script(argv[i]) && strcmp(argv[i - 1], "--python") != 0)
                break;
            continue;
        }
        const char *name = arena_strndup(arena, argv[i] + 2, strcspn(argv[i] + 2, "="));
        if (is_own_option(name) || !is_placeholder(name, argc, argv))
            continue;
        if (strchr(argv[i], '=')) {
            argv[i] = arena_printf(arena, "--values=%s", argv[i] + 2);
        } else if (i + 1 < argc) {
            argv[i++] = "--values";
            argv[i] = arena_printf(arena, "%s=%s", name, argv[i]);
        }
    }
}

/* Each command's arguments are parsed by themselves, with the separator standing in for argv[0]. */
static int parse(const struct command *command, struct request *request, int argc, char **argv, struct error *err) {
    for (int first = 0, end = 1; first < argc; first = end++) {
        while (end < argc && strcmp(argv[end], NEXT_COMMAND) != 0)
            end++;
        request->job.workload = (struct workload){.python = request->job.workload.python};
        expand_value_options(end - first, argv + first, &request->job.arena);
        int rc = job_options_parse(command, request, end - first, argv + first, err);
        if (rc == 0 && !request->wants_help)
            rc = sweep_runner_add(&runner, &request->job, &options, err);
        array_free(&options.lists);
        options = (struct sweep_command_options){0};
        if (rc < 0 || request->wants_help)
            return rc;
    }
    return 0;
}

static int run(struct request *request, struct error *err) {
    /* --format is for the saved file if the user has named one, and else for standard output. */
    renderer *format = request->output.render;
    struct output shown = {.render = runner.saved.path ? NULL : format};
    runner.saved.render = runner.saved.path && format ? format : render_markdown;
    int rc = sweep_runner_run(&runner, err);
    if (rc == 0) {
        fprintf(stderr, "zernel: the report is saved in %s\n",
                text_printable(&request->report.arena, runner.saved.path));
        report_sweep(&request->report, &runner.sweep);
        rc = output_write(&shown, &request->report, err);
    }
    sweep_runner_free(&runner);
    return rc ?: interrupted() ? EXIT_INTERRUPTED : 0;
}

const struct command optimize_sweep_command = {
    .name = "optimize sweep",
    .purpose = "run a job at several batch sizes, and find the best",
    .usage = "Usage: zernel optimize sweep [OPTION]... -- COMMAND... [--- [OPTION]... -- COMMAND...]...\n"
             "       zernel optimize sweep [OPTION]... SCRIPT.py [ARGUMENT]...\n\n"
             "Runs a job once for each batch size, and each mix of its other values. Reports\n"
             "throughput, latency and peak memory, and recommends a size. The report is saved\n"
             "as Markdown after every run. `---` begins another command for the same report.\n\n"
             "Examples:\n"
             "  zernel optimize sweep --batch 16,32,64 -- python train.py --batch {batch}\n"
             "  zernel optimize sweep --find-max --seq 512,2048 train.py {batch} {seq}\n"
             "  zernel optimize sweep --name small --batch 32,64 -- ./small {batch} \\\n"
             "                    --- --name large --batch 2,4 -- ./large {batch}",
    .options = {rows, COUNT_OF(rows)},
    .operands = OPERANDS_JOB,
    .launch.steps = 10,
    .run = run,
    .parse = parse,
};
