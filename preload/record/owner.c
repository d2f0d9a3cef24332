#include "owner.h"

#include "../format/trace_chunk.h"
#include "../runs/identity.h"
#include "destination.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static _Atomic uid_t expected;

static struct {
    uid_t user; /* 0 if nothing is transferred */
    struct folder folder;
    bool has_trace_folder;
} transferred;

bool owner_expect(uid_t user) {
    return atomic_exchange(&expected, user) != user;
}

static void restore_root(int folder, const char *path) {
    struct stat status;
    if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == transferred.user)
        (void)!fchownat(folder, path, 0, (gid_t)-1, AT_SYMLINK_NOFOLLOW);
}

/* Gives all of this process's segments back to root, including those that it began as the other user. */
static void restore_segments(int folder) {
    struct identity own, named;
    struct dirent **entries = NULL;
    if (!identity_from_name(&own, basename(destination.segment)))
        return;
    int count = scandirat(folder, TRACE_FOLDER, &entries, NULL, NULL);
    for (int i = 0; i < count; free(entries[i++])) {
        path_t path;
        if (identity_from_name(&named, entries[i]->d_name) && named.pid == own.pid && !strcmp(named.host, own.host) &&
            path_set(path, TRACE_FOLDER "/%s", entries[i]->d_name))
            restore_root(folder, path);
    }
    free(entries);
}

void owner_restore_root(void) {
    if (!transferred.user || transferred.user == expected || geteuid() != 0)
        return;
    int folder = folder_open(&transferred.folder, NULL);
    if (folder >= 0) {
        if (transferred.has_trace_folder)
            restore_root(folder, TRACE_FOLDER);
        restore_segments(folder);
        close(folder);
    }
    transferred.user = 0;
}

bool owner_must_transfer(void) {
    return expected && !transferred.user && geteuid() == 0;
}

bool owner_transfer(int folder, int segment, bool has_made_folder) {
    uid_t user = expected;
    if (!user || geteuid() != 0)
        return false;
    bool is_transferred = fchown(segment, user, (gid_t)-1) == 0;
    if (transferred.user)
        return true;
    transferred.user = user;
    transferred.folder = *destination.folder;
    transferred.has_trace_folder =
        is_transferred && has_made_folder && fchownat(folder, TRACE_FOLDER, user, (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0;
    return true;
}
