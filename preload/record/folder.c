#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The search is bounded, as each lookup costs a shared file system a request, and the job may be waiting to exit. */
enum { MAX_LOOKUPS = 10000, MAX_DEPTH = 3, ENTRIES_PER_LOOKUP = 64 };

bool path_set(path_t path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool fits = vsnprintf(path, sizeof(path_t), format, arguments) < (int)sizeof(path_t);
    va_end(arguments);
    if (!fits)
        errno = ENAMETOOLONG;
    return fits;
}

/* While the writer retries, rows wait in their queues. */
int path_open(int at, const char *path, int flags) {
    int descriptor;
    for (int tries = 600; (descriptor = openat(at, path, flags | O_CLOEXEC, 0666)) < 0 && tries; tries--) {
        if (errno != EMFILE && errno != ENFILE && errno != ENOMEM)
            break;
        usleep(100000);
    }
    return descriptor;
}

bool path_is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* Removes the last name from an absolute path. Returns false if the path has no parent. */
static bool path_shorten(path_t path) {
    char *slash = strrchr(path, '/');
    if (*path != '/' || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

struct folder_id folder_id_read(int at, const char *path) {
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    struct statx status;
    if (statx(at, path, flags, STATX_TYPE | STATX_INO | STATX_BTIME, &status) != 0 || !S_ISDIR(status.stx_mode))
        return (struct folder_id){0};
    return (struct folder_id){
        makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
        status.stx_mask & STATX_BTIME ? status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec : 0};
}

static bool have_one_inode(struct folder_id a, struct folder_id b) {
    return a.device == b.device && a.inode == b.inode;
}

bool folder_id_equals(struct folder_id a, struct folder_id b) {
    return have_one_inode(a, b) && (a.created_ns == b.created_ns || !a.created_ns || !b.created_ns);
}

void folder_track(struct folder *folder, int descriptor, const char *path) {
    if (!realpath(path, folder->path))
        path_set(folder->path, "%s", path);
    path_set(folder->reachable_path, "%s", folder->path);
    folder->id = folder_id_read(descriptor, "");
}

/* Overlayfs copies a folder of a container's image when it is first written to, which changes its creation time. */
static bool is_copied_up(const struct folder *folder, int descriptor, struct folder_id id) {
    struct statfs disk;
    return have_one_inode(folder->id, id) && fstatfs(descriptor, &disk) == 0 && disk.f_type == OVERLAYFS_SUPER_MAGIC;
}

static int open_if_same(struct folder *folder, const char *path) {
    int descriptor = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (descriptor < 0)
        return -1;
    struct folder_id id = folder_id_read(descriptor, "");
    if (folder->id.inode && !folder_id_equals(folder->id, id) && !is_copied_up(folder, descriptor, id)) {
        close(descriptor);
        errno = ENOENT;
        return -1;
    }
    folder->id = id;
    memmove(folder->reachable_path, path, strlen(path) + 1);
    return descriptor;
}

int folder_open_in_place(struct folder *folder) {
    return open_if_same(folder, folder->path);
}

struct search {
    const struct folder *folder;
    const char *marker_file;
    int lookups_left;
    path_t found;
};

static bool contains(const char *folder, const char *name) {
    path_t path;
    struct stat status;
    return path_set(path, "%s/%s", folder, name) && lstat(path, &status) == 0;
}

/* Any ancestor may be the folder that was moved, so this tries each suffix of the old path below the candidate,
 * including the empty one. */
static bool is_below(struct search *search, const char *candidate, const char *suffixes) {
    for (const char *suffix = strchrnul(suffixes, '/');; suffix = strchrnul(suffix + 1, '/')) {
        search->lookups_left--;
        if (path_set(search->found, "%s%s", *suffix && !strcmp(candidate, "/") ? "" : candidate, suffix) &&
            folder_id_equals(folder_id_read(AT_FDCWD, search->found), search->folder->id) &&
            (!search->marker_file || contains(search->found, search->marker_file)))
            return true;
        if (!*suffix)
            return false;
    }
}

/* Linux tracks the working folder when it is moved. After a chroot, or under a mount, only "." may lead to it. */
static bool is_around_working_folder(struct search *search) {
    path_t path;
    struct stat status;
    for (bool has_path = getcwd(path, sizeof path); has_path; has_path = path_shorten(path))
        if (is_below(search, path, search->folder->path))
            return true;
    return stat(".", &status) == 0 && status.st_nlink && is_below(search, ".", search->folder->path);
}

/* Tries the folders that are `depth` levels below a path. A rename cannot leave its file system, so others are
 * skipped. */
static bool is_at_depth(struct search *search, const char *path, int depth, const char *suffixes) {
    if (--search->lookups_left < 0 || folder_id_read(AT_FDCWD, path).device != search->folder->id.device)
        return false;
    if (!depth)
        return is_below(search, path, suffixes);
    DIR *listing = opendir(path);
    if (!listing)
        return false;
    bool is_found = false;
    path_t child;
    const struct dirent *entry;
    for (unsigned count = 1; !is_found && search->lookups_left > 0 && (entry = readdir(listing)); count++) {
        const char *name = entry->d_name;
        search->lookups_left -= count % ENTRIES_PER_LOOKUP == 0;
        is_found = (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && strcmp(name, ".") != 0 &&
                   strcmp(name, "..") != 0 && path_set(child, "%s/%s", path[1] ? path : "", name) &&
                   is_at_depth(search, child, depth - 1, suffixes);
    }
    closedir(listing);
    return is_found;
}

static bool is_below_a_parent(struct search *search, int least_depth, int greatest_depth) {
    path_t parent;
    const char *old = search->folder->path;
    for (path_set(parent, "%s", old); path_shorten(parent);)
        for (int depth = least_depth; depth <= greatest_depth; depth++)
            if (is_at_depth(search, parent, depth, old + strlen(parent) + 1))
                return true;
    return false;
}

/* Most moves only change a name, so those are tried at every level first. */
static bool find(struct search *search, bool has_left_its_path) {
    return is_around_working_folder(search) ||
           (has_left_its_path && (is_below_a_parent(search, 1, 1) || is_below_a_parent(search, 2, MAX_DEPTH)));
}

int folder_open(struct folder *folder, const char *marker_file) {
    int descriptor = folder_open_in_place(folder), error = errno;
    if (descriptor >= 0 || !folder->id.inode)
        return descriptor;
    struct search search = {folder, marker_file, .lookups_left = MAX_LOOKUPS};
    if (find(&search, error != EACCES)) {
        if (*search.found == '/')
            path_set(folder->path, "%s", search.found);
        return open_if_same(folder, search.found);
    }
    /* Some file systems give a folder a new inode number when they mount it or look it up again. */
    if (marker_file && contains(folder->path, marker_file)) {
        folder->id = (struct folder_id){0};
        return folder_open_in_place(folder);
    }
    errno = error;
    return -1;
}
