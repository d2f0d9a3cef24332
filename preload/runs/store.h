/* The runs that are stored in one trace.d/, and which of them may be deleted. The size cap and `zernel clean` both use
 * this. A file that is not a segment, or that cannot be read, is never touched. */
#ifndef ZERNEL_RUNS_STORE_H
#define ZERNEL_RUNS_STORE_H

#include "runs.h"

#include <sys/stat.h>

struct stored_file {
    struct run_member member;
    char name[NAME_MAX + 1];
    struct stat status;
    bool is_outside_folder; /* it lies beside trace.d/, as trace.zst and copies of it do */
};

struct stored_run {
    const struct run_info *run;
    struct stored_file **files;
    size_t file_count;
    uint64_t size_bytes;
    int64_t modified_ns;
    bool is_linked;       /* the trace's own name leads to it */
    bool is_user_named;   /* the user has renamed, linked or copied one of its segments */
    bool has_other_owner; /* one of its files belongs to another user */
};

/* Set the first four fields, and zero the rest. */
struct store {
    const char *trace; /* the trace's name, such as trace.zst */
    uid_t user;        /* whose runs may be deleted; (uid_t)-1 for everyone's */
    bool (*wants)(const char *name, const struct stat *status); /* optional: only the files that it accepts are read */
    const struct identity *own; /* optional: of the caller's own segment, which may still be empty */

    struct stored_run *runs; /* the oldest first */
    size_t run_count;
    struct run_member **members;
    size_t member_count, capacity;
    int parent, folder;
};

/* Reads the trace.d/ in a folder, named as for openat. On failure errno says why. Close the store either way. */
bool store_open(struct store *store, int at, const char *parent);
void store_close(struct store *store);

static inline bool stored_run_is_deletable(const struct stored_run *stored) {
    return run_is_over(stored->run) && !stored->is_user_named && !stored->has_other_owner;
}

/* Deletes the run's segments, and the trace's link if that leads to one. Returns false, with errno set, if any file is
 * left or another process deleted them first. */
bool store_delete(const struct store *store, const struct stored_run *stored);

#endif
