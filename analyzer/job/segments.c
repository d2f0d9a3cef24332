#include "job/segments.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/inputs.h"
#include "base/text.h"

/* Removes the last `count` pieces of a text, each with the separator before it. */
static char *without_last(struct target *target, const char *text, char separator, int count) {
    char *copy = arena_strdup(&target->arena, text);
    for (char *last; count-- && (last = strrchr(copy, separator));)
        *last = '\0';
    return copy;
}

/* Returns the path by which this program reaches one of the target's files while the target runs. */
static const char *local_path(struct target *target, const char *path) {
    const char *through_proc =
        arena_printf(&target->arena, "/proc/%d/%s%s", target->pid, *path == '/' ? "root" : "cwd/", path);
    return is_same_file(path, through_proc) || !target_is_alive(target) ? path : through_proc;
}

int segments_open(struct target *target, struct error *err) {
    const char *theirs = without_last(target, target->reply.segment, '/', 1), *ours = local_path(target, theirs);
    target->segments_folder = open(ours, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (target->segments_folder < 0)
        return error_set(err, "cannot read the trace of process %d in %s: %m", target->pid, ours);
    target->segments_path =
        ours == theirs ? ours : arena_printf(&target->arena, "/proc/self/fd/%d", target->segments_folder);
    return 0;
}

int segments_list(struct target *target, path_list *paths, struct error *err) {
    const char *stem =
        arena_printf(&target->arena, "%s.", without_last(target, basename(target->reply.segment), '.', 2));
    struct dirent **entries = NULL;
    size_t known = paths->count;
    int count = scandirat(target->segments_folder, ".", &entries, NULL, versionsort);
    for (int i = 0; i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name, *number = name + strlen(stem);
        if (text_starts_with(name, stem) && strcmp(number + strspn(number, "0123456789"), ".zst") == 0)
            array_push(paths, arena_printf(&target->arena, "%s/%s", target->segments_path, name));
    }
    free(entries);
    return paths->count > known
               ? 0
               : error_set(err, "the trace of process %d has been deleted: %s", target->pid, target->reply.segment);
}

const char *segments_display_path(struct target *target) {
    if (!*target->reply.segment)
        return NULL;
    const char *segment =
        arena_printf(&target->arena, "%s/%s", local_path(target, without_last(target, target->reply.segment, '/', 1)),
                     basename(target->reply.segment));
    const char *trace =
        arena_printf(&target->arena, "%s/%s", without_last(target, segment, '/', 2), target->reply.output);
    return is_same_file(trace, segment)
               ? trace
               : arena_printf(&target->arena, "%s.*.zst", without_last(target, segment, '.', 2));
}
