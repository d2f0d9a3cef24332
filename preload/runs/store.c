#include "store.h"

#include "../format/trace_chunk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A live process writes every few seconds, but one on another host may be suspended or disconnected for a while. */
static const int64_t HEARTBEAT_TIMEOUT_NS = 3600 * INT64_C(1000000000);

static struct stored_file *file_at(const struct store *store, size_t index) {
    return (struct stored_file *)store->members[index];
}

/* An empty segment is from a process that is just beginning it, or was killed then. It gets the index -1, so that any
 * other segment represents its recording. */
static bool identify(const struct store *store, struct stored_file *file, int folder) {
    struct identity *identity = &file->member.identity;
    if (!file->status.st_size) {
        bool is_segment = !file->is_outside_folder && identity_from_name(identity, file->name);
        if (is_segment && store->own && identity_compare_recordings(identity, store->own) == 0)
            *identity = *store->own;
        identity->segment = -1;
        return is_segment;
    }
    int descriptor = openat(folder, file->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_segment = !identity_read(identity, descriptor, file->status.st_size);
    close(descriptor);
    return is_segment;
}

static bool add_file(struct store *store, const struct stored_file *file) {
    if (store->member_count == store->capacity) {
        struct run_member **larger =
            reallocarray(store->members, 2 * store->capacity + 16, sizeof(struct run_member *));
        if (!larger)
            return false;
        store->members = larger;
        store->capacity = 2 * store->capacity + 16;
    }
    struct stored_file *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = *file;
    store->members[store->member_count++] = &copy->member;
    return true;
}

/* Symbolic links are followed only beside trace.d/, where one may be the trace's name. */
static bool add_files(struct store *store, int folder, bool is_outside_folder) {
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    bool ok = count >= 0;
    for (int i = 0; i < count; free(entries[i++])) {
        struct stored_file file = {.is_outside_folder = is_outside_folder};
        snprintf(file.name, sizeof file.name, "%s", entries[i]->d_name);
        bool may_be_trace = !is_outside_folder || strstr(file.name, ".zst") || strcmp(file.name, store->trace) == 0;
        if (!may_be_trace ||
            fstatat(folder, file.name, &file.status, is_outside_folder ? 0 : AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(file.status.st_mode) || (store->wants && !store->wants(file.name, &file.status)) ||
            !identify(store, &file, folder))
            continue;
        if (!is_outside_folder)
            file.member.modified_ns = file.status.st_mtim.tv_sec * INT64_C(1000000000) + file.status.st_mtim.tv_nsec;
        ok = ok && add_file(store, &file);
    }
    free(entries);
    return ok;
}

static bool is_trace_name(const struct store *store, const struct stored_file *file) {
    return file->is_outside_folder && strcmp(file->name, store->trace) == 0;
}

static bool has_own_name(const struct stored_file *file) {
    struct identity named;
    return !file->is_outside_folder && identity_from_name(&named, file->name) &&
           named.started_ns == file->member.identity.started_ns && named.pid == file->member.identity.pid;
}

static void describe_run(const struct store *store, struct stored_run *stored) {
    struct stat trace = {0};
    fstatat(store->parent, store->trace, &trace, AT_SYMLINK_NOFOLLOW);
    bool has_segment_of_trace = S_ISLNK(trace.st_mode);
    for (size_t i = 0; i < stored->file_count; i++) {
        const struct stored_file *file = stored->files[i];
        if (is_trace_name(store, file)) {
            stored->is_linked = true;
            continue;
        }
        bool is_trace = file->status.st_ino == trace.st_ino && file->status.st_dev == trace.st_dev;
        has_segment_of_trace |= is_trace;
        stored->is_user_named |= !has_own_name(file) || file->status.st_nlink > 1u + is_trace;
        stored->has_other_owner |= store->user != (uid_t)-1 && file->status.st_uid != store->user;
        stored->size_bytes += file->is_outside_folder ? 0 : (uint64_t)file->status.st_size;
        stored->modified_ns = MAX(stored->modified_ns, file->member.modified_ns);
    }
    /* If no segment in trace.d/ is the same file, the trace's name is the user's own copy, and not the shim's link. */
    stored->is_user_named |= stored->is_linked && !has_segment_of_trace;
}

static int compare_by_run(const void *left, const void *right) {
    return run_compare((*(struct run_member *const *)left)->run, (*(struct run_member *const *)right)->run);
}

static bool list_runs(struct store *store) {
    if (!store->member_count)
        return true;
    if (!runs_find(store->members, store->member_count, HEARTBEAT_TIMEOUT_NS) ||
        !(store->runs = calloc(store->member_count, sizeof *store->runs)))
        return false;
    qsort(store->members, store->member_count, sizeof(struct run_member *), compare_by_run);
    for (size_t first = 0, end = 1; first < store->member_count; first = end++) {
        const struct run_info *run = store->members[first]->run;
        while (end < store->member_count && store->members[end]->run == run)
            end++;
        struct stored_run stored = {run, (struct stored_file **)store->members + first, .file_count = end - first};
        describe_run(store, &stored);
        if (stored.modified_ns) /* a run with no file in trace.d/ is not stored here */
            store->runs[store->run_count++] = stored;
    }
    return true;
}

bool store_open(struct store *store, int at, const char *parent) {
    store->parent = openat(at, parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    store->folder = store->parent < 0 ? -1 : openat(store->parent, TRACE_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return store->folder >= 0 && add_files(store, store->folder, false) &&
           (store->wants || add_files(store, store->parent, true)) && list_runs(store);
}

void store_close(struct store *store) {
    for (size_t i = 0; i < store->member_count; i++)
        free(file_at(store, i));
    free(store->members);
    free(store->runs);
    if (store->folder >= 0)
        close(store->folder);
    if (store->parent >= 0)
        close(store->parent);
}

/* A job that has just begun may have taken the trace's name since it was read. */
static int delete_file(const struct store *store, const struct stored_file *file) {
    int folder = file->is_outside_folder ? store->parent : store->folder;
    struct stat now;
    if (file->is_outside_folder && fstatat(folder, file->name, &now, 0) == 0 && now.st_ino != file->status.st_ino)
        return 0;
    return unlinkat(folder, file->name, 0) == 0 ? 0 : errno;
}

bool store_delete(const struct store *store, const struct stored_run *stored) {
    int error = 0;
    bool has_deleted = false;
    for (size_t i = 0; i < stored->file_count; i++) {
        int result = delete_file(store, stored->files[i]);
        has_deleted |= !result;
        error = result && result != ENOENT ? result : error;
    }
    errno = error ?: ENOENT;
    return has_deleted && !error;
}
