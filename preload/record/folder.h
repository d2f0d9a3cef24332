/* Identifies a folder by its inode and creation time, so that it can be found again when it is moved, and told from
 * another that takes its name. No descriptor is kept, as one would keep the file system from being unmounted. */
#ifndef ZERNEL_RECORD_FOLDER_H
#define ZERNEL_RECORD_FOLDER_H

#include "common.h"

#include <limits.h>

typedef char path_t[PATH_MAX];

/* Formats a path. Returns false, with errno set, if it does not fit. */
PRINTF_LIKE(2) bool path_set(path_t path, const char *format, ...);

/* As openat, but it waits while the job is out of descriptors. */
int path_open(int at, const char *path, int flags);

/* Whether `path` is that folder or lies in it, judged by the two strings alone. */
bool path_is_within(const char *path, const char *folder);

struct folder_id {
    uint64_t device, inode; /* 0 if unknown */
    int64_t created_ns;     /* 0 if unknown; needed because a new folder often reuses a deleted one's inode */
};

/* The folder is given as for openat, or by `at` alone if the path is "". Cached attributes are used where possible. */
struct folder_id folder_id_read(int at, const char *path);
bool folder_id_equals(struct folder_id a, struct folder_id b);

struct folder {
    struct folder_id id;
    path_t path;           /* where it was last seen */
    path_t reachable_path; /* `path`, or a relative path where no absolute one leads there */
};

/* Begins to track a folder that was just opened by that path. */
void folder_track(struct folder *folder, int descriptor, const char *path);

/* Returns an O_PATH descriptor for the caller to close, or -1 with errno set. If the folder is no longer at its path,
 * this searches near that path and around the working folder, and updates the paths. `marker_file` is optional: it
 * names a file that only this folder holds, which a candidate must contain. */
int folder_open(struct folder *folder, const char *marker_file);

/* Like folder_open, but does not search. */
int folder_open_in_place(struct folder *folder);

#endif
