/* A folder that is known by what it is and not by its path, so that it can be followed when it is moved, and told from
 * another that takes its name. No descriptor is kept, as one would keep the file system from being unmounted. */
#ifndef ZERNEL_RECORD_FOLDER_H
#define ZERNEL_RECORD_FOLDER_H

#include "common.h"

#include <limits.h>

typedef char path_t[PATH_MAX];

/* False, with errno set, if it does not fit. */
PRINTF_LIKE(2) bool path_set(path_t path, const char *format, ...);

/* As openat, but it waits while the job is out of descriptors. */
int path_open(int at, const char *path, int flags);

/* Whether `path` is that folder or lies in it, going by their texts. */
bool path_is_within(const char *path, const char *folder);

struct folder_id {
    uint64_t device, inode; /* 0 if unknown */
    int64_t created_ns;     /* likewise; a new folder often gets the inode of one that was just deleted */
};

/* Names it as openat does, or by `at` alone if the path is "". It asks no file server that it need not. */
struct folder_id folder_id_read(int at, const char *path);
bool folder_id_equals(struct folder_id a, struct folder_id b);

struct folder {
    struct folder_id id;
    path_t path;           /* where it was last seen */
    path_t reachable_path; /* the same, or else a path from the working folder, which can lead where none from the root
                              does */
};

/* Begins to follow a folder that was just opened by that path. */
void folder_track(struct folder *folder, int descriptor, const char *path);

/* Returns an O_PATH descriptor for the caller to close, or -1 with errno set. If the folder has left its path, this
 * looks near there and around the working folder, and updates the paths. `marker_file` is optional: a file that only
 * this folder can hold, which must be there for it to count as moved. */
int folder_open(struct folder *folder, const char *marker_file);

/* The same with no search. */
int folder_open_in_place(struct folder *folder);

#endif
