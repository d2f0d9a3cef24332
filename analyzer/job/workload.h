/* The JOB that the `profile` and `optimize` commands take: traces that exist, or something to run. cli/job_options.h
 * reads one from the command line, and job/launch.h runs it. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

enum workload_kind { WORKLOAD_NONE, WORKLOAD_TRACE, WORKLOAD_SCRIPT, WORKLOAD_COMMAND };

/* A workload borrows its strings, so a variant, such as one with `{batch}` filled in, is just a copy. */
struct workload {
    enum workload_kind kind;
    const char *const *words; /* the traces; the script and its arguments; or the command and its arguments */
    size_t count;
    const char *python; /* for a script; NULL for `python` on the PATH, or else `python3` */
};

static inline bool workload_runs(const struct workload *workload) {
    return workload->kind == WORKLOAD_SCRIPT || workload->kind == WORKLOAD_COMMAND;
}

/* Decides by the file's name or by its first line. */
bool is_python_script(const char *path);

/* Returns the words to execute, ending in NULL. Fails if the script, the Python or the program is missing. */
const char **workload_command(const struct workload *workload, struct arena *arena, struct error *err);

/* Returns the file that would be executed for this name, or NULL. */
const char *program_find(struct arena *arena, const char *name);

/* Returns the Python that runs scripts, as the user would name it, or NULL if there is none. */
const char *workload_python(const struct workload *workload, struct arena *arena);

/* Returns the workload as it would be typed after `zernel profile run`: "train.py --lr 0.1", or "-- ./train 'a b'". */
const char *workload_text(const struct workload *workload, struct arena *arena);

/* Puts the word in single quotes if a shell needs them. */
const char *shell_quoted(struct arena *arena, const char *word);
