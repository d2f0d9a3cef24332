/* The wrapper's text. The script's path is the only part of it that Zernel did not choose. */
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/inputs.h"
#include "base/output_file.h"
#include "base/text.h"
#include "job/patches.h"
#include "job/text_file.h"
#include "tune/auto/wrapper.h"

static const char OPENING[] =
    "\"\"\"Runs SCRIPT, untouched, with the fixes that its trace supports. Written by `zernel optimize auto`.\n\n"
    "Use it in the script's place, with the same arguments. To drop a fix, delete its lines.\n\"\"\"\n\n";

/* Returns the folder with its links resolved, and ending in a slash. */
static const char *real_folder_of(struct arena *arena, const char *path) {
    char folder[PATH_MAX];
    if (!realpath(dirname(arena_strdup(arena, path)), folder))
        return NULL;
    return arena_printf(arena, "%s%s", folder, folder[1] ? "/" : "");
}

/* Returns the script's path relative to the wrapper's folder if it lies within that, so that the two can be moved
 * together. */
static const char *script_from(struct arena *arena, const char *path, const char *script) {
    const char *here = real_folder_of(arena, path), *there = real_folder_of(arena, script);
    if (!here || !there)
        return NULL;
    return arena_printf(arena, "%s%s", there + (text_starts_with(there, here) ? strlen(here) : 0),
                        basename(arena_strdup(arena, script)));
}

static const char *append_fix(struct arena *arena, const char *text, const struct wrapper_fix *fix,
                              const char *indent) {
    const char *mark = fix->numerics ? arena_printf(arena, "%s# CHANGES NUMERICS: %s\n", indent, fix->numerics) : "";
    text = arena_printf(arena, "%s\n%s# %s (%s).\n%s", text, indent, fix->finding->title, fix->finding->id, mark);
    for (char *rest = arena_strdup(arena, fix->code), *line; (line = strsep(&rest, "\n"));)
        text = arena_printf(arena, "%s%s%s\n", text, indent, line);
    return text;
}

static const char *compose(struct wrapper *wrapper, const char *script) {
    struct arena *arena = wrapper->arena;
    const char *used = "run_script";
    const char *before = "", *after = ""; /* the import of torch */
    array_each(fix, &wrapper->fixes) {
        if (fix->left_out)
            continue;
        used = arena_printf(arena, "%s %s", used, fix->patches);
        if (strcmp(fix->patches, "allocator") == 0)
            before = append_fix(arena, before, fix, "");
        else
            after = append_fix(arena, after, fix, "    ");
    }
    const char *first = arena_printf(arena, "SCRIPT = %s\n", python_path(arena, script));
    const char *last = before + (*before == '\n');
    if (*after) {
        used = arena_printf(arena, "%s after_torch", used);
        first = arena_printf(arena, "%s\n\ndef apply_fixes() -> None:\n    import torch\n%s", first, after);
        last = arena_printf(arena, "%safter_import_of_torch(apply_fixes)\n", last);
    }
    last = arena_printf(arena, "%sif __name__ == \"__main__\":\n    run_script(SCRIPT)\n", last);
    return arena_printf(arena, "%s%s", OPENING, patches_join(arena, used, first, last));
}

int wrapper_check_path(const char *path, const char *script, bool replaces, struct error *err) {
    struct stat file;
    if (is_same_file(path, script))
        return error_set(err, "%s is the script itself; give -o another name", path);
    bool exists = lstat(path, &file) == 0;
    if (exists && !S_ISREG(file.st_mode))
        return error_set(err, "%s is not a plain file; give -o another name", path);
    if (exists && !replaces)
        return error_set(err, "%s exists; give -o another name, or replace it with --force", path);
    return output_file_check(path, replaces, err);
}

int wrapper_write(struct wrapper *wrapper, const char *path, const char *script, bool replaces, struct error *err) {
    if (wrapper_check_path(path, script, replaces, err) < 0)
        return -1;
    const char *script_path = script_from(wrapper->arena, path, script);
    if (!script_path)
        return error_set(err, "cannot find %s again: %m", script);
    return text_file_write(path, compose(wrapper, script_path), replaces, err);
}
