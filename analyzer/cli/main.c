#include <errno.h>
#include <locale.h>

#include "base/temporary.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/job_options.h"

enum { EXIT_BAD_INPUT = 2 };

/* In the order that the help lists them. */
// clang-format off
#define COMMANDS(X) \
    X(analyze) X(diff) X(export) X(pack) X(digest) X(clean) \
    X(ps) X(attach) X(start) X(stop) X(snapshot) X(watch) \
    X(profile) X(profile_run) X(profile_cuda) X(profile_timeline) X(profile_deep) \
    X(optimize) X(optimize_scan) X(optimize_precision) X(optimize_data_pipeline) X(optimize_numa) X(optimize_memory) \
    X(optimize_checkpoint) X(optimize_batch_size) X(optimize_sweep) X(optimize_auto) \
    X(doctor) X(path)
// clang-format on

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,
COMMANDS(DECLARE)
static const struct command *const commands[] = {COMMANDS(ADDRESS)};

const struct command profile_command = {"profile", .purpose = "run a job, and show where its time and memory go"};
const struct command optimize_command = {"optimize", .purpose = "find what would make a job faster, or make it fit"};

/* The commands whose names are a prefix and one more word. */
struct group {
    const char *prefix, *about, *example;
};

static const struct group top_group = {"", .example = "zernel analyze trace.zst"};
static const struct group profile_group = {"profile ", "Traces a job, and shows where its time and memory go.",
                                           "zernel profile run train.py"};
static const struct group optimize_group = {"optimize ", "Finds what would make a job faster, or make it fit.",
                                            "zernel optimize scan train.py"};

/* Returns NULL if the command is not in the group. */
static const char *name_in_group(const struct group *group, const struct command *command) {
    if (!text_starts_with(command->name, group->prefix))
        return NULL;
    const char *name = command->name + strlen(group->prefix);
    return strchr(name, ' ') ? NULL : name;
}

static void list_commands(const struct group *group, int name_width) {
    puts("Commands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (name_in_group(group, commands[i]))
            printf("  %-*s %s\n", name_width, name_in_group(group, commands[i]), commands[i]->purpose);
}

static int print_help(const struct group *group) {
    if (group == &top_group) {
        puts("Usage: zernel COMMAND [OPTION]...\n\n"
             "A CUDA profiler. To record a job, which writes trace.zst:\n"
             "  LD_PRELOAD=libzernel_trace.so python train.py\n");
        list_commands(group, 10);
        puts("\n`zernel COMMAND --help` lists a command's options, and `zernel --version` gives the version.");
    } else {
        printf("Usage: zernel %sCOMMAND [OPTION]... [JOB]\n\n%s\n\n" JOB_HELP "\n\n", group->prefix, group->about);
        list_commands(group, 14);
        printf("\nExample: %s\n\n`zernel %sCOMMAND --help` lists a command's options.\n", group->example,
               group->prefix);
    }
    return 0;
}

static int dispatch(const struct group *group, int argc, char **argv, struct error *err) {
    if (argc < 2)
        return error_set(err, "no command given; try `%s` or `zernel %s--help`", group->example, group->prefix);
    if (name_is_among(argv[1], "--help -h help"))
        return print_help(group);
    if (group == &top_group && strcmp(argv[1], "--version") == 0)
        return print_version();
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const struct command *command = commands[i];
        const char *name = name_in_group(group, command);
        if (!name || strcmp(argv[1], name) != 0)
            continue;
        if (command == &profile_command || command == &optimize_command)
            return dispatch(command == &profile_command ? &profile_group : &optimize_group, argc - 1, argv + 1, err);
        return command_run(command, argc - 1, argv + 1, err);
    }
    return error_set(err, "unknown command '%s%s'; see `zernel %s--help`", group->prefix, argv[1], group->prefix);
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* output is UTF-8, whatever the user's locale */
    temporaries_remove_on_exit();
    struct error err;
    bool only_analyzes = strcmp(program_invocation_short_name, "zernel-analyze") == 0;
    int status =
        only_analyzes ? command_run(&analyze_command, argc, argv, &err) : dispatch(&top_group, argc, argv, &err);
    if (status >= 0)
        return status;

    struct arena arena = {0};
    fprintf(stderr, "zernel: %s\n", text_printable(&arena, err.message));
    arena_free(&arena);
    return EXIT_BAD_INPUT;
}
