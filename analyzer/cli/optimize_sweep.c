#include <getopt.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/draft.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/job_options.h"
#include "job/interrupt.h"
#include "tune/sweep/grid.h"
#include "tune/sweep/report.h"
#include "tune/sweep/runner.h"

#define NEXT_COMMAND "---"

enum { FIRST_BATCH = 8, USUAL_MAX_BATCH = 65536, EXIT_INTERRUPTED = 128 + SIGINT };

typedef ARRAY(struct named_value) value_lists;

struct request {
    struct job job; /* its options carry on from one command to the next */
    struct output output;
    double headroom;
    bool wants_help;

    struct command_options {
        const char *name;
        value_lists lists;
        bool finds_max;
        size_t max_batch;
    } command;
};

static const char *parse_batches(void *field, const char *value) {
    array_push((value_lists *)field, (struct named_value){"batch", value});
    return NULL;
}

/* The name still runs on into its values. */
static const char *parse_values(void *field, const char *value) {
    const char *equals = strchr(value, '=');
    if (equals)
        array_push((value_lists *)field, (struct named_value){value, equals + 1});
    return equals ? NULL : "a name and its values, such as seq=128,512";
}

static const char *parse_headroom(void *field, const char *value) {
    char *end;
    double number = strtod(value, &end), share = *(double *)field = *end == '%' ? number / 100 : number;
    return end > value && !end[*end == '%'] && share >= 0 && share < 1 ? NULL : "a share, such as 0.1 or 10%";
}

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "For each command"},
    {"batch", "N,...", "the values of {batch}", parse_batches, FIELD(command.lists)},
    {"values", "NAME=A,...", "the values of {NAME}; may be repeated, and\nshortened to --NAME A,...", parse_values,
     FIELD(command.lists)},
    {"find-max", NULL, "go on to find the largest batch that fits", option_flag, FIELD(command.finds_max)},
    {"max-batch", "N", "search no further than N (default 65536)", option_count, FIELD(command.max_batch)},
    {"name", "NAME", "what the report calls it", option_text, FIELD(command.name)},

    {.help = "The report"},
    {"headroom", "SHARE", "the memory that the recommended batch must\nleave free (default 10%)", parse_headroom,
     FIELD(headroom)},
    {"output", "FILE", "save it to FILE (default: sweep.md, or the\nnext free name)", option_file, FIELD(output.path),
     'o'},
    {"format", "FORMAT", "text, json, markdown or html: for FILE if -o\nis given, and else for standard output",
     option_format, FIELD(output.render)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    JOB_OPTIONS("10"),
};

static const struct option_table options = {"optimize sweep", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel optimize sweep [OPTION]... -- COMMAND... [--- [OPTION]... -- COMMAND...]...\n"
         "       zernel optimize sweep [OPTION]... SCRIPT.py [ARGUMENT]...\n\n"
         "Runs a job once for each batch size, and each mix of its other values. Reports\n"
         "throughput, latency and peak memory, and recommends a size. The report is saved\n"
         "as Markdown after every run. `---` begins another command for the same report.\n\n"
         "Examples:\n"
         "  zernel optimize sweep --batch 16,32,64 -- python train.py --batch {batch}\n"
         "  zernel optimize sweep --find-max --seq 512,2048 train.py {batch} {seq}\n"
         "  zernel optimize sweep --name small --batch 32,64 -- ./small {batch} \\\n"
         "                    --- --name large --batch 2,4 -- ./large {batch}");
    options_print_help(&options);
    return 0;
}

static bool is_own_option(const char *name) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].name && strcmp(rows[i].name, name) == 0)
            return true;
    return false;
}

static bool is_taken(const char *name, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (word_takes(argv[i], name))
            return true;
    return false;
}

/* Turns `--NAME A,B` before the job into `--values=NAME=A,B`, where the job has a {NAME}. */
static void spell_out(int argc, char **argv, struct arena *arena) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (!text_starts_with(argv[i], "--")) {
            if (is_python_script(argv[i]) && strcmp(argv[i - 1], "--python") != 0)
                break;
            continue;
        }
        const char *name = arena_strndup(arena, argv[i] + 2, strcspn(argv[i] + 2, "="));
        if (is_own_option(name) || !is_taken(name, argc, argv))
            continue;
        if (strchr(argv[i], '=')) {
            argv[i] = arena_printf(arena, "--values=%s", argv[i] + 2);
        } else if (i + 1 < argc) {
            argv[i++] = "--values";
            argv[i] = arena_printf(arena, "%s=%s", name, argv[i]);
        }
    }
}

static int fill_grid(struct value_grid *grid, const struct command_options *command, struct arena *arena,
                     struct error *err) {
    array_each(list, &command->lists) {
        if (value_grid_add(grid, arena_strndup(arena, list->name, strcspn(list->name, "=")), list->value, arena, err) <
            0)
            return -1;
    }
    if (command->max_batch && !command->finds_max)
        return error_set(err, "--max-batch needs --find-max");
    if (command->max_batch > MAX_BATCH)
        return error_set(err, "--max-batch can be no more than %d", MAX_BATCH);
    if (command->finds_max && !grid->batches.count)
        array_push(&grid->batches, (int64_t)MIN(FIRST_BATCH, command->max_batch ?: FIRST_BATCH));
    return 0;
}

/* The user's name for it; or else its script's or program's, with a number if another command has that too. */
static const char *name_of(const struct request *request, struct sweep *sweep, struct error *err) {
    const struct workload *workload = &request->job.workload;
    bool runs_script = workload->count > 1 && is_python_script(workload->words[1]) && workload->kind != WORKLOAD_SCRIPT;
    const char *name = request->command.name ?: basename(workload->words[runs_script]);
    array_each(other, &sweep->commands) {
        if (strcmp(other->name, name) != 0)
            continue;
        if (!request->command.name)
            return arena_printf(&sweep->arena, "%s (%zu)", name, sweep->commands.count + 1);
        error_set(err, "two commands have the name '%s'", name);
        return NULL;
    }
    return name;
}

static int add_command(struct sweep_runner *runner, const struct request *request, struct error *err) {
    const struct command_options *given = &request->command;
    struct sweep *sweep = &runner->sweep;
    struct swept_command command = {request->job.workload, request->job.launch, .first_series = sweep->series.count};
    if (!workload_runs(&command.workload))
        return error_set(err, "a sweep runs the job, so it needs a Python script or `-- COMMAND...`%s",
                         command.workload.count ? ", and not a trace" : "");
    const char *name = name_of(request, sweep, err);
    int64_t max_batch = given->finds_max ? (int64_t)(given->max_batch ?: USUAL_MAX_BATCH) : 0;
    struct value_grid grid = {0};
    int rc = name ? fill_grid(&grid, given, &sweep->arena, err) : -1;
    rc = rc ?: value_grid_expand(&grid, &command.workload, name, max_batch, sweep, err);
    int64_t first_batch = grid.batches.count ? grid.batches.items[0] : UNKNOWN;
    value_grid_free(&grid);
    if (rc < 0)
        return -1;

    /* A slip in the last command is found before the first has run. */
    const struct series *first = &sweep->series.items[command.first_series];
    struct workload filled = workload_filled(&command.workload, first, first_batch, &sweep->arena);
    if (!workload_command(&filled, &sweep->arena, err))
        return -1;
    const char *words = workload_text(&command.workload, &sweep->arena);
    command.end_series = sweep->series.count;
    array_push(&runner->commands, command);
    array_push(&sweep->commands, (struct named_value){name, words + (text_starts_with(words, "-- ") ? 3 : 0)});
    return 0;
}

/* Each command's arguments are parsed by themselves, with the separator standing in for argv[0]. */
static int parse(struct request *request, struct sweep_runner *runner, int argc, char **argv, struct error *err) {
    for (int first = 0, end = 1; first < argc; first = end++) {
        while (end < argc && strcmp(argv[end], NEXT_COMMAND) != 0)
            end++;
        request->job.workload = (struct workload){.python = request->job.workload.python};
        optind = 0;
        spell_out(end - first, argv + first, &request->job.arena);
        int rc = job_options_parse(&options, request, &request->job, end - first, argv + first, err);
        rc = rc ?: request->wants_help ? 0 : add_command(runner, request, err);
        array_free(&request->command.lists);
        request->command = (struct command_options){0};
        if (rc < 0 || request->wants_help)
            return rc;
    }
    return 0;
}

static int check_file(const struct request *request, struct sweep_runner *runner, struct error *err) {
    struct stat status;
    const char *path = request->output.path;
    if (path && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "%s is not a plain file, so it cannot be saved anew after each run", path);
    runner->saved = (struct output){path ? request->output.render : NULL, .path = path};
    runner->saved.render = runner->saved.render ?: render_markdown;
    return draft_check(path ?: sweep_runner_unused_name(runner), true, err);
}

static int serve(const struct request *request, struct sweep_runner *runner, struct error *err) {
    runner->sweep.headroom = request->headroom;
    if (check_file(request, runner, err) < 0 || sweep_runner_run(runner, err) < 0)
        return -1;
    struct report report = {0};
    struct output shown = {.render = request->output.path ? NULL : request->output.render};
    fprintf(stderr, "zernel: the report is saved in %s\n", text_printable(&report.arena, runner->saved.path));
    report_sweep(&report, &runner->sweep);
    int rc = output_write(&shown, &report, err);
    report_free(&report);
    return rc ?: interrupted() ? EXIT_INTERRUPTED : 0;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.job = JOB_DEFAULTS(10), .headroom = 0.1};
    struct sweep_runner runner = {0};
    int rc = parse(&request, &runner, argc, argv, err);
    rc = rc ?: request.wants_help ? print_help() : serve(&request, &runner, err);
    sweep_runner_free(&runner);
    job_free(&request.job);
    return rc;
}

const struct command optimize_sweep_command = {"sweep", "run a job at several batch sizes, and find the best", run};
