#include "job/workload.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/inputs.h"
#include "job/text_file.h"

bool is_python_script(const char *path) {
    char start[256] = "";
    if (is_regular_file(path))
        text_file_read_start(AT_FDCWD, path, start, sizeof start);
    start[strcspn(start, "\n")] = '\0';
    return fnmatch("*.py", path, 0) == 0 || fnmatch("#!*python*", start, 0) == 0;
}

const char *program_find(struct arena *arena, const char *name) {
    if (strchr(name, '/'))
        return is_regular_file(name) && access(name, X_OK) == 0 ? name : NULL;
    for (char *rest = arena_strdup(arena, getenv("PATH") ?: "/bin:/usr/bin"), *folder; (folder = strsep(&rest, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
        if (is_regular_file(path) && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

const char *workload_python(const struct workload *workload, struct arena *arena) {
    const char *python = workload->python ?: program_find(arena, "python") ? "python" : "python3";
    return program_find(arena, python) ? python : NULL;
}

static int check(const struct workload *workload, struct arena *arena, struct error *err) {
    const char *name = workload->words[0];
    if (workload->kind == WORKLOAD_COMMAND && !program_find(arena, name))
        return error_set(err, "cannot run %s: %s", name,
                         !strchr(name, '/')        ? "there is no such command on the PATH"
                         : access(name, F_OK) == 0 ? "it is not an executable file"
                                                   : strerror(errno));
    if (workload->kind == WORKLOAD_COMMAND)
        return 0;
    if (access(name, R_OK) < 0)
        return error_set(err, "cannot read the script %s: %m", name);
    if (workload_python(workload, arena))
        return 0;
    return workload->python ? error_set(err, "--python %s is not a program that can be run", workload->python)
                            : error_set(err, "there is no python on the PATH to run %s; name one with --python", name);
}

const char **workload_command(const struct workload *workload, struct arena *arena, struct error *err) {
    if (check(workload, arena, err) < 0)
        return NULL;
    const char **words = arena_alloc(arena, (workload->count + 2) * sizeof *words);
    bool is_script = workload->kind == WORKLOAD_SCRIPT;
    if (is_script)
        words[0] = workload_python(workload, arena);
    memcpy(words + is_script, workload->words, workload->count * sizeof *words);
    return words;
}

const char *shell_quoted(struct arena *arena, const char *word) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    if (*word && !word[strspn(word, PLAIN)])
        return word;
    char *quoted = arena_alloc(arena, strlen(word) * strlen("'\\''") + sizeof "''"), *end = stpcpy(quoted, "'");
    for (; *word; word++) {
        if (*word == '\'')
            end = stpcpy(end, "'\\'");
        *end++ = *word;
    }
    *end = '\'';
    return quoted;
}

const char *workload_text(const struct workload *workload, struct arena *arena) {
    const char *text = workload->kind == WORKLOAD_COMMAND ? "--" : "";
    for (size_t i = 0; i < workload->count; i++)
        text = arena_printf(arena, "%s%s%s", text, *text ? " " : "", shell_quoted(arena, workload->words[i]));
    return text;
}
