#include "destination.h"

#include "../format/trace_chunk.h"
#include "process.h"
#include "settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The folder that the job started in, and the folder that is used instead of it, if any. */
static struct folder start_folder, other_folder;

/* The parent and the name that `other_folder` first had, so that it can be made again. */
static struct folder parent;
static char name_in_parent[NAME_MAX + 1];

struct destination destination = {.folder = &start_folder};

static int close_keeping_errno(int descriptor, int result) {
    int error = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = error;
    return result;
}

static int open_start(void) {
    if (!*start_folder.path) {
        start_folder.id = process.directory_id;
        path_set(start_folder.path, "%s", process.directory);
    }
    return folder_open(&start_folder, NULL);
}

/* Makes each missing folder of the path. Returns the errno value of the first that could not be made, or 0. */
static int make_folders(int at, const char *path) {
    int error = 0;
    for (const char *end = path; *end;) {
        path_t part;
        end = strchrnul(end + 1, '/');
        path_set(part, "%.*s", (int)(end - path), path);
        int why = mkdirat(at, part, 0777) == 0 ? 0 : errno;
        struct stat status;
        error = error ?: fstatat(at, part, &status, 0) == 0 ? 0 : why;
    }
    return error;
}

static void note_parent(void) {
    const char *name = basename(other_folder.path);
    snprintf(name_in_parent, sizeof name_in_parent, "%s", name);
    path_set(parent.path, "%.*s.", (int)(name - other_folder.path), other_folder.path);
    parent.id = folder_id_read(AT_FDCWD, parent.path);
}

/* A relative path starts from the job's first folder, which `at` has open. If the job has changed its root, an absolute
 * path is used only if it exists there, since it was meant for the old root. */
static int choose_folder(int at, const char *path, const char *trace) {
    bool is_absolute = *path == '/';
    bool may_make = !is_absolute || folder_id_equals(process.root_id, folder_id_read(AT_FDCWD, "/"));
    int error = may_make ? make_folders(at, path) : 0;
    int descriptor = path_open(at, path, O_PATH | O_DIRECTORY);
    path_t whole;
    if (descriptor < 0 ||
        !path_set(whole, "%s%s%s", is_absolute ? "" : start_folder.reachable_path, is_absolute ? "" : "/", path)) {
        errno = error ?: errno;
        return close_keeping_errno(descriptor, -1);
    }
    folder_track(&other_folder, descriptor, whole);
    note_parent();
    destination.folder = &other_folder;
    snprintf(destination.trace, sizeof destination.trace, "%s", trace);
    return descriptor;
}

/* ZERNEL_OUTPUT names the trace if it is an existing file or ends in .zst, and otherwise names a folder. */
static int choose_configured_folder(int at, const char *output) {
    struct stat status;
    bool exists = fstatat(at, output, &status, 0) == 0;
    if (!exists && errno == ENAMETOOLONG)
        return -1;
    if (exists ? S_ISDIR(status.st_mode) : strcmp(strrchr(output, '.') ?: "", ".zst") != 0)
        return choose_folder(at, output, TRACE_DEFAULT_NAME);
    path_t folder;
    errno = ENOTDIR;
    if ((exists && !S_ISREG(status.st_mode)) || !path_set(folder, "%.*s.", (int)(basename(output) - output), output))
        return -1;
    return choose_folder(at, folder, basename(output));
}

int destination_open_configured(void) {
    destination.is_temporary = false;
    if (settings.output && *settings.output == '/')
        return choose_configured_folder(AT_FDCWD, settings.output);
    int descriptor = open_start();
    if (settings.output)
        return descriptor < 0 ? -1
                              : close_keeping_errno(descriptor, choose_configured_folder(descriptor, settings.output));
    destination.folder = &start_folder;
    snprintf(destination.trace, sizeof destination.trace, TRACE_DEFAULT_NAME);
    return descriptor;
}

const char *destination_configured_path(void) {
    return settings.output ?: start_folder.path;
}

/* In a folder that everyone may write to, such as /tmp, each user gets a private folder that no one else can have
 * made. */
static bool make_own_folder(path_t own, const char *shared) {
    struct stat status;
    if (!path_set(own, "%s/zernel-%d", shared, geteuid()) || (mkdir(own, 0700) != 0 && errno != EEXIST))
        return false;
    return lstat(own, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

int destination_open_temporary(void) {
    path_t temporary, own;
    struct stat status;
    if (!realpath(settings.temporary_folder, temporary) || stat(temporary, &status) != 0)
        return -1;
    bool is_shared = status.st_mode & S_IWOTH;
    if (is_shared && !make_own_folder(own, temporary))
        return -1;
    destination.is_temporary = true;
    return choose_folder(AT_FDCWD, is_shared ? own : temporary, TRACE_DEFAULT_NAME);
}

int destination_open(void) {
    return folder_open(destination.folder, destination.segment);
}

/* A job that is removing a tree has each folder on the way down open. /proc/self/fd lists the job's descriptors, and
 * not the writer's own. */
static bool job_has_open_above(const char *path) {
    DIR *listing = opendir("/proc/self/fd");
    bool has = false;
    for (const struct dirent *entry; listing && !has && (entry = readdir(listing));) {
        path_t target = "";
        has = readlinkat(dirfd(listing), entry->d_name, target, sizeof target - 1) > 0 && path_is_within(path, target);
    }
    if (listing)
        closedir(listing);
    return has;
}

/* Another process of the job may have made the folder again already. */
static int recreate_folder(void) {
    path_t path;
    struct stat status;
    int at = folder_open_in_place(&parent);
    if (at < 0 || !path_set(path, "%s/" TRACE_FOLDER, name_in_parent))
        return close_keeping_errno(at, -1);
    bool is_ours = mkdirat(at, name_in_parent, 0777) == 0 || (errno == EEXIST && fstatat(at, path, &status, 0) == 0);
    int descriptor = is_ours ? path_open(at, name_in_parent, O_PATH | O_DIRECTORY) : -1;
    if (descriptor >= 0 && path_set(path, "%s/%s", parent.path, name_in_parent))
        folder_track(&other_folder, descriptor, path);
    return close_keeping_errno(at, descriptor);
}

int destination_open_after_deletion(void) {
    bool is_the_jobs = !settings.output || folder_id_equals(destination.folder->id, process.directory_id);
    if (is_the_jobs || job_has_open_above(destination.folder->path)) {
        int descriptor = folder_open_in_place(destination.folder);
        errno = descriptor < 0 ? ENOENT : ECANCELED;
        return close_keeping_errno(descriptor, -1);
    }
    usleep(100000); /* a folder is closed just before it is removed */
    int descriptor = folder_open_in_place(destination.folder);
    return descriptor >= 0 ? descriptor : recreate_folder();
}
