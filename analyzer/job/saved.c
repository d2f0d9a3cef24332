#include "job/saved.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "format/trace_chunk.h"
#include "run/discover.h"

static int by_latest(const void *left, const void *right) {
    const struct saved_folder *a = left, *b = right;
    return COMPARE(b->modified_ns, a->modified_ns) ?: strverscmp(b->path, a->path);
}

saved_list saved_folders_list(struct arena *arena, const char *parent) {
    saved_list folders = {0};
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, NULL, NULL);
    for (int i = 0; i < count; free(entries[i++])) {
        const char *path = arena_printf(arena, "%s/%s", parent, entries[i]->d_name);
        struct stat status;
        if (*entries[i]->d_name == '.' || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
            stat(arena_printf(arena, "%s/" TRACE_FOLDER, path), &status) != 0)
            continue;
        /* If trace.zst is missing, the time remains that of trace.d/. */
        stat(arena_printf(arena, "%s/" TRACE_DEFAULT_NAME, path), &status);
        array_push(&folders, (struct saved_folder){path, status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec});
    }
    free(entries);
    array_sort(&folders, by_latest);
    return folders;
}

/* A traced run has its folder's path as ZERNEL_RUN. Runs saved by release 0.1.0 do not, so only the form of their name
 * can be checked. */
bool saved_folder_is_renamed(const char *folder, const struct run_info *run) {
    char path[PATH_MAX];
    if (run->leader->identity.run)
        return !realpath(folder, path) || identity_key_of(path) != run->leader->identity.run;
    const char *dash = strrchr(basename(folder), '-');
    return !dash || fact_number(dash + 1, 0) == 0;
}

const char *saved_timeline(struct arena *arena, const char *folder, int64_t *size_bytes) {
    const char *path = arena_printf(arena, "%s/" SAVED_TIMELINE, folder);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !is_own_json(path))
        return NULL;
    *size_bytes = status.st_size;
    return path;
}
