#include "cli/job_options.h"

#include <ctype.h>

#include "base/inputs.h"
#include "base/text.h"
#include "job/text_file.h"

const char *option_steps(void *field, const char *value) {
    struct job *job = field;
    job->has_steps = true;
    job->launch.steps = 0;
    return strcmp(value, "all") != 0 && option_count(&job->launch.steps, value) ? "a whole number above 0, or all"
                                                                                : NULL;
}

const char *option_warmup(void *field, const char *value) {
    struct launch_options *launch = field;
    launch->has_warmup = true;
    return option_whole(&launch->warmup, value);
}

/* Finds the row for "--name", "--name=value" or "-n". Before a script, a name may be abbreviated, as getopt allows. */
static const struct option_row *row_for(const struct option_table *table, const char *word, bool may_be_short) {
    const struct option_row *nearest = NULL;
    size_t length = strncmp(word, "--", 2) == 0 ? strcspn(word + 2, "=") : 0;
    array_each(row, table) {
        if (row->letter && word[0] == '-' && word[1] == row->letter && !word[2])
            return row;
        if (!row->name || !length || strncmp(row->name, word + 2, length) != 0)
            continue;
        if (!row->name[length])
            return row;
        nearest = may_be_short ? row : NULL;
    }
    return nearest;
}

/* A value such as {batch} is for a sweep to fill in, so its option is the script's. */
static bool has_placeholder(const struct option_row *row, const char *word, const char *next) {
    return row->value && strchr(strchr(word, '=') ?: next, '{');
}

static const char *shell_words(struct arena *arena, char *const *words, int count) {
    return workload_text(&(struct workload){.words = (const char *const *)words, .count = (size_t)count}, arena);
}

static bool is_in_name(char letter) {
    return isalnum((unsigned char)letter) || letter == '-' || letter == '_';
}

/* argparse takes the start of a long option for the whole, so --save could also mean the script's --save-every. */
static bool script_mentions(struct arena *arena, const char *script, const char *word) {
    const char *source = is_regular_file(script) ? text_file_read(arena, AT_FDCWD, script) : "";
    size_t length = strcspn(word, "=");
    for (const char *at = source; (at = strchr(at, '-')); at++)
        if (strncmp(at, word, length) == 0 && (at == source || !is_in_name(at[-1])) &&
            (word[1] == '-' || (at[length] && strchr("'\"", at[length]))))
            return true;
    return false;
}

/* The arguments that are Zernel's own, as opposed to the job's. */
struct arguments {
    char **own;
    int own_count, before_job;
    bool has_dashes;
    int ambiguous_at, ambiguous_count; /* within `own`: the first option that the script may have too, with its value */
};

/* A script may have options with the same names as ours, and would silently lose them. That is refused, unless a `--`
 * shows where the script's own options begin. */
static int check_ambiguous_options(const char *command, struct job *job, const struct arguments *arguments,
                                   struct error *err) {
    struct arena *arena = &job->arena;
    const char *script = job->workload.words[0];
    if (arguments->ambiguous_count && !arguments->has_dashes) {
        const char *option = shell_words(arena, arguments->own + arguments->ambiguous_at, arguments->ambiguous_count);
        const char *quoted = shell_quoted(arena, script);
        return error_set(err,
                         "`%s` could be meant for Zernel or for %s; write `zernel %s %s -- %s` for the script, or "
                         "`zernel %s %s %s` for Zernel",
                         option, script, command, quoted, option, command, option, quoted);
    }
    const char *taken =
        shell_words(arena, arguments->own + arguments->before_job, arguments->own_count - arguments->before_job);
    if (*taken)
        fprintf(stderr, "zernel: took `%s` for itself; to pass that to %s, put `--` before it\n",
                text_printable(arena, taken), text_printable(arena, script));
    return 0;
}

/* Takes the option at the start of `words`, with its value. Returns the number of words taken. */
static int take_option(struct arguments *arguments, const struct option_row *row, struct job *job, char **words) {
    int count = row && row->value && !strchr(words[0], '=') && words[1] ? 2 : 1;
    if (job->workload.kind == WORKLOAD_SCRIPT && !arguments->ambiguous_count &&
        script_mentions(&job->arena, job->workload.words[0], words[0])) {
        arguments->ambiguous_at = arguments->own_count;
        arguments->ambiguous_count = count;
    }
    for (int i = 0; i < count; i++)
        arguments->own[arguments->own_count++] = words[i];
    return count;
}

static enum workload_kind kind_of(struct arena *arena, const char *word, bool is_past_dashes) {
    if (is_past_dashes && program_find(arena, word))
        return WORKLOAD_COMMAND;
    return is_python_script(word) ? WORKLOAD_SCRIPT : is_past_dashes ? WORKLOAD_COMMAND : WORKLOAD_TRACE;
}

/* Sorts the arguments into the command's own and the job's. */
static struct arguments split(const struct option_table *table, struct job *job, int argc, char **argv) {
    struct workload *workload = &job->workload;
    const char **words = arena_alloc(&job->arena, (size_t)argc * sizeof *words);
    bool *given = arena_alloc(&job->arena, table->count);
    struct arguments arguments = {arena_alloc(&job->arena, ((size_t)argc + 1) * sizeof *argv), .own_count = 1};
    arguments.own[0] = argv[0];
    workload->words = words;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        char *next = i + 1 < argc ? argv[i + 1] : NULL;
        bool in_script = workload->kind == WORKLOAD_SCRIPT;
        const struct option_row *row = arguments.has_dashes ? NULL : row_for(table, word, !in_script);
        if (in_script && row && (given[row - table->items] || has_placeholder(row, word, next ?: "")))
            row = NULL;
        if (!arguments.has_dashes && strcmp(word, "--") == 0) {
            arguments.has_dashes = true;
        } else if (in_script ? row != NULL : !arguments.has_dashes && word[0] == '-' && word[1]) {
            i += take_option(&arguments, row, job, (char *[]){argv[i], next}) - 1;
            if (row)
                given[row - table->items] = true;
        } else {
            if (!workload->count) {
                arguments.before_job = arguments.own_count;
                workload->kind = kind_of(&job->arena, word, arguments.has_dashes);
            }
            words[workload->count++] = word;
        }
    }
    return arguments;
}

/* Any word of the job may name a file that it reads, as in `train.py --config=job.yaml`. */
static void add_inputs(const struct workload *workload) {
    for (size_t i = 0; i < workload->count; i++) {
        const char *equals = strchr(workload->words[i], '=');
        inputs_add(workload->words[i]);
        if (equals)
            inputs_add(equals + 1);
    }
}

int job_options_parse(const struct command *command, struct request *request, int argc, char **argv,
                      struct error *err) {
    struct job *job = &request->job;
    struct arguments arguments = split(&command->options, job, argc, argv);
    if (job->workload.kind == WORKLOAD_SCRIPT && check_ambiguous_options(command->name, job, &arguments, err) < 0)
        return -1;
    add_inputs(&job->workload);
    return options_parse(command, request, arguments.own_count, arguments.own, err);
}
