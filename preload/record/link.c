#include "link.h"

#include "../format/trace_chunk.h"
#include "destination.h"
#include "facts.h"
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    pid_t pid; /* the process that made the link, which in a forked child is the parent */
    ino_t inode;
} linked;

static bool is_own(const struct stat *current) {
    return linked.pid == process.pid && current->st_ino == linked.inode;
}

static bool should_replace(enum link_policy policy, const struct stat *current, int64_t started_ns) {
    bool is_old = current->st_mtim.tv_sec * SECOND + current->st_mtim.tv_nsec < started_ns;
    return is_own(current) || policy == LINK_ALWAYS || (policy == LINK_IF_OLD && is_old);
}

static bool leads_into_trace_folder(int folder) {
    char target[sizeof TRACE_FOLDER];
    return readlinkat(folder, destination.trace, target, sizeof target) == sizeof target &&
           !memcmp(target, TRACE_FOLDER "/", sizeof target);
}

/* Replacing the link would delete a trace that has no other name, so this gives it one in trace.d/. */
static const char *preserve_trace(int folder, const struct stat *status) {
    path_t kept;
    if (!path_set(kept, TRACE_FOLDER "/kept.%ju.%jd%09ld.zst", (uintmax_t)status->st_ino,
                  (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec))
        return strerror(errno);
    /* EEXIST and ENOENT mean that another process has just kept it. */
    if (linkat(folder, destination.trace, folder, kept, 0) != 0 &&
        (errno == EEXIST || renameat(folder, destination.trace, folder, kept) != 0))
        return errno == EEXIST || errno == ENOENT ? NULL : strerror(errno);
    if (!is_own(status))
        print_warning("the trace that was %s had no other name, and is now %s/%s", destination.trace,
                      destination.folder->path, kept);
    return NULL;
}

/* Returns NULL if the name can now be replaced with nothing lost, or else why not. An empty file, as mktemp makes, may
 * be replaced. */
static const char *prepare_to_replace(int folder) {
    int descriptor = openat(folder, destination.trace, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 && errno == ELOOP)
        return leads_into_trace_folder(folder) ? NULL : "it is a link that Zernel did not make";
    if (descriptor < 0)
        return errno == ENOENT ? NULL : strerror(errno);
    struct stat status = {0};
    bool is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    bool is_trace = is_file && trace_is_segment(descriptor);
    close(descriptor);
    /* A segment also has one link if another process has just replaced the name, so the name is checked again. */
    struct stat named;
    if (is_trace && status.st_nlink == 1 && fstatat(folder, destination.trace, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        named.st_ino == status.st_ino)
        return preserve_trace(folder, &status);
    return is_trace || (is_file && !status.st_size) ? NULL : "it is not a Zernel trace";
}

/* A rename replaces the name atomically, however many processes try at once. */
static const char *replace_name(int folder) {
    path_t fresh = "";
    const char *segment = destination.segment;
    if (path_set(fresh, "%s.link", segment) &&
        (linkat(folder, segment, folder, fresh, 0) == 0 || symlinkat(segment, folder, fresh) == 0) &&
        renameat(folder, fresh, folder, destination.trace) == 0)
        return NULL;
    const char *why = strerror(errno);
    unlinkat(folder, fresh, 0);
    return why;
}

static void update_in(int folder, enum link_policy policy, int64_t started_ns) {
    struct stat segment, current;
    if (fstatat(folder, destination.segment, &segment, 0) != 0) /* a symbolic link to a missing segment would dangle */
        return;
    bool exists = fstatat(folder, destination.trace, &current, 0) == 0;
    if (exists ? current.st_ino == segment.st_ino || !should_replace(policy, &current, started_ns)
               : policy == LINK_IF_OWN)
        return;
    const char *why_not = prepare_to_replace(folder) ?: replace_name(folder);
    if (!why_not)
        linked = (__typeof__(linked)){process.pid, segment.st_ino};
    else if (!exists || !is_own(&current)) /* any segment of this process leads to the whole run */
        fact_warn("link", "cannot update %s/%s (%s); give `zernel analyze` the folder %s/" TRACE_FOLDER " instead",
                  destination.folder->path, destination.trace, why_not, destination.folder->path);
}

void link_update(enum link_policy policy, int64_t started_ns) {
    int folder = destination_open();
    if (folder < 0)
        return;
    update_in(folder, policy, started_ns);
    close(folder);
}
